// MPI as a Transport.
#include "mpi/transport.hpp"

#include <array>
#include <cstring>
#include <numeric>

#include "core/error.hpp"
#include "core/support.hpp"

namespace symx::mpi {
namespace {

MPI_Datatype type_of(DType dtype) {
  switch (dtype) {
    case DType::float32: return MPI_FLOAT;
    case DType::float64: return MPI_DOUBLE;
    case DType::int32: return MPI_INT32_T;
    case DType::uint32: return MPI_UINT32_T;
    case DType::int64: return MPI_INT64_T;
    default: return MPI_UINT64_T;
  }
}

int width_of(DType dtype) {
  int bytes = 0;
  check(MPI_Type_size(type_of(dtype), &bytes));
  return bytes;
}

bool has_ended() {
  int finalized = 0;
  MPI_Finalized(&finalized);
  return finalized != 0;
}

class MpiTransport final : public Transport {
 public:
  MpiTransport(MPI_Comm communicator, std::int64_t most_elements) : most_elements_(most_elements) {
    check(MPI_Comm_dup(communicator, &comm_));
    check(MPI_Comm_rank(comm_, &rank_));
  }
  MpiTransport(const MpiTransport&) = delete;
  MpiTransport& operator=(const MpiTransport&) = delete;
  ~MpiTransport() override {
    if (!has_ended()) MPI_Comm_free(&comm_);
  }

  // Every call begins with one of these.
  void all_reduce(const std::byte* own, std::byte* result, std::int64_t count, DType dtype,
                  Combine combine) override {
    require_running();
    const std::array operations{MPI_SUM, MPI_MAX, MPI_MIN};
    in_pieces(count, width_of(dtype), [&](std::int64_t offset, int piece) {
      return MPI_Allreduce(own == result ? MPI_IN_PLACE : own + offset, result + offset, piece,
                           type_of(dtype), operations.at(static_cast<int>(combine)), comm_);
    });
  }

  // The root makes its own copy last, while the others work.
  void broadcast(const std::byte* own, std::byte* result, std::int64_t bytes, int root) override {
    std::byte* const buffer = rank_ == root ? const_cast<std::byte*>(own) : result;
    in_pieces(bytes, 1, [&](std::int64_t offset, int piece) {
      return MPI_Bcast(buffer + offset, piece, MPI_BYTE, root, comm_);
    });
    if (buffer != result) std::copy_n(own, bytes, result);
  }

  void all_gather(const std::byte* own, std::byte* result, Counts bytes) override {
    if (!fits_one_message(bytes)) {
      for (int root = 0; root < std::ssize(bytes); result += bytes[root++])
        broadcast(own, result, bytes[root], root);
      return;
    }
    const std::vector<int> counts(bytes.begin(), bytes.end());
    if (are_even(bytes))
      return check(MPI_Allgather(own, counts[0], MPI_BYTE, result, counts[0], MPI_BYTE, comm_));
    std::vector<int> starts(counts.size());
    std::exclusive_scan(counts.begin(), counts.end(), starts.begin(), 0);
    check(
        MPI_Allgatherv(own, counts[rank_], MPI_BYTE, result, counts.data(), starts.data(), MPI_BYTE, comm_));
  }

  void reduce_scatter(const std::byte* own, std::byte* result, Counts counts, DType dtype) override {
    if (fits_one_message(counts)) {
      const std::vector<int> narrow(counts.begin(), counts.end());
      return check(MPI_Reduce_scatter(own, result, narrow.data(), type_of(dtype), MPI_SUM, comm_));
    }
    for (int root = 0; root < std::ssize(counts); own += counts[root++] * width_of(dtype)) {
      in_pieces(counts[root], width_of(dtype), [&](std::int64_t offset, int piece) {
        return MPI_Reduce(own + offset, root == rank_ ? result + offset : nullptr, piece, type_of(dtype),
                          MPI_SUM, root, comm_);
      });
    }
  }

  void exchange(std::span<const Parcel> parcels) override {
    std::vector<MPI_Request> requests;
    for (const Parcel& parcel : parcels) {
      in_pieces(parcel.from == kNobody ? 0 : parcel.bytes, 1, [&](std::int64_t offset, int piece) {
        return MPI_Irecv(parcel.received + offset, piece, MPI_BYTE, parcel.from, 0, comm_,
                         &requests.emplace_back());
      });
    }
    for (const Parcel& parcel : parcels) {
      in_pieces(parcel.to == kNobody ? 0 : parcel.bytes, 1, [&](std::int64_t offset, int piece) {
        return MPI_Isend(parcel.sent + offset, piece, MPI_BYTE, parcel.to, 0, comm_,
                         &requests.emplace_back());
      });
    }
    check(MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE));
  }

 private:
  /// `send` is given an offset in bytes and a count.
  template <class F>
  void in_pieces(std::int64_t count, std::int64_t element_bytes, const F& send) const {
    for (std::int64_t first = 0; first < count; first += most_elements_)
      check(send(first * element_bytes, static_cast<int>(std::min(most_elements_, count - first))));
  }

  bool fits_one_message(Counts counts) const {
    return std::reduce(counts.begin(), counts.end()) <= most_elements_;
  }

  std::int64_t most_elements_;
  MPI_Comm comm_ = MPI_COMM_NULL;
  int rank_ = 0;
};

}  // namespace

void check(int status) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  fail<DeviceError>("MPI failed: {}.", text.data());
}

void require_running() {
  int initialized = 0;
  MPI_Initialized(&initialized);
  if (initialized == 0 || has_ended())
    fail<ValueError>("a Communicator works only between MPI_Init and MPI_Finalize.");
}

std::unique_ptr<Transport> make_transport(MPI_Comm communicator, std::int64_t most_elements) {
  return std::make_unique<MpiTransport>(communicator, most_elements);
}

}  // namespace symx::mpi
