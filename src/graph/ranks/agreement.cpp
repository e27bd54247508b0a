// How the ranks keep in step during one call.
#include "graph/ranks/agreement.hpp"

#include <numeric>

#include "core/support.hpp"
#include "graph/ranks/collective.hpp"

namespace symx {
namespace {

using Texts = std::vector<std::string>;

constexpr std::int64_t kNoPlan = -1;

template <class T>
std::byte* bytes_of(T* data) {
  return reinterpret_cast<std::byte*>(data);
}

std::pair<int, int> peers_of(const Claim& claim, const Ranks& ranks) {
  return claim.to_and_from.value_or(
      std::pair((ranks.rank + 1) % ranks.size, (ranks.rank + ranks.size - 1) % ranks.size));
}

/// What one rank adds for a text that goes one way is what the other takes off.
std::uint64_t balance(std::size_t text, int rank, std::pair<int, int> to_and_from) {
  const auto of_passage = [&](int sender, int receiver) {
    return sender == kNobody || receiver == kNobody ? 0 : hash_combine(hash_combine(text, sender), receiver);
  };
  return of_passage(rank, to_and_from.first) - of_passage(to_and_from.second, rank);
}

/// Another rank's claim.
struct Heard {
  std::string where;
  std::string action = "nothing more";
  std::string dtype;
  std::string shape;
  int to = kNobody;
  int from = kNobody;
};

std::string encode(Claims claims, const Ranks& ranks) {
  std::string text;
  for (const Claim& claim : claims) {
    const auto [to, from] = peers_of(claim, ranks);
    for (const std::string& field : {to_string(claim.origin), claim.action, claim.dtype, claim.shape,
                                     std::to_string(to), std::to_string(from)})
      text += field + '\0';
  }
  return text;
}

std::vector<Heard> decode(const std::string& text) {
  std::vector<Heard> claims;
  std::size_t position = 0;
  const auto next = [&] {
    std::string field = text.c_str() + position;
    position += field.size() + 1;
    return field;
  };
  while (position < text.size())
    claims.push_back({next(), next(), next(), next(), std::stoi(next()), std::stoi(next())});
  return claims;
}

/// Throws if the ranks' claims about one thing do not fit.
void compare(const std::vector<Heard>& every) {
  const Heard& first = every[0];
  for (int rank = 1; rank < std::ssize(every); ++rank) {
    const Heard& other = every[rank];
    const auto told = [](const Heard& claim) {
      return claim.where.empty() ? claim.action : fmt::format("{} ({})", claim.action, claim.where);
    };
    if (other.action != first.action) {
      fail<ValueError>(
          "the ranks disagree about what comes next: {} on rank 0, but {} on rank {}. Every rank must "
          "build, use and differentiate the same collectives, and take the same steps in a loop that has "
          "any. To leave a rank's array out, use where.",
          told(first), told(other), rank);
    }
    if (other.dtype != first.dtype)
      fail<TypeError>("{}: the ranks disagree: rank 0 has {}, but rank {} has {}.", first.where, first.dtype,
                      rank, other.dtype);
  }
  for (int rank = 0; rank < std::ssize(every); ++rank) {
    const Heard& own = every[rank];
    if ((own.to != kNobody && every[own.to].from != rank) ||
        (own.from != kNobody && every[own.from].to != rank))
      fail<ValueError>("{}: the ranks disagree about the neighbours of rank {}.", own.where, rank);
    if (own.to != kNobody && every[own.to].shape != own.shape)
      fail<ShapeError>("{}: the ranks disagree: rank {} has {}, but rank {} has {}.", own.where, rank,
                       own.shape, own.to, every[own.to].shape);
  }
}

template <class... E>
void raise_if_named(const std::string& text) {
  ((text.starts_with(fmt::format("{}: ", error_name<E>())) ? throw E(text) : void()), ...);
}

}  // namespace

std::vector<Claim> claims_of(const RoutineCall& call) {
  const Collective& collective = *call.spec->collective;
  std::vector<Claim> claims;
  for (const Collective::Part& part : collective.parts) {
    const std::size_t k = claims.size();
    const bool gathers = collective.kind == Collective::kAllGather;
    Claim& claim = claims.emplace_back(
        Claim{part.origin,
              fmt::format("{}{}, number {} from the last built{}", collective.name(),
                          part.derivative > 0 ? " for a derivative" : "", part.number,
                          k > 0 ? ", with the one before" : ""),
              to_string(call.cores[k].dtype),
              gathers ? "a whole of " + to_string(call.result(k).shape) : to_string(call.cores[k].shape)});
    if (collective.kind == Collective::kShift) claim.to_and_from = {part.to, part.from};
  }
  return claims;
}

std::uint64_t checksum_of(Claims claims, const Ranks& ranks) {
  const std::hash<std::string> hash;
  std::uint64_t total = 0;
  std::size_t position = 0;
  for (const Claim& claim : claims) {
    const std::size_t common = hash_combine(hash_combine(++position, hash(claim.action)), hash(claim.dtype));
    total += balance(common, ranks.rank, peers_of({}, ranks)) +
             balance(hash_combine(common, hash(claim.shape)), ranks.rank, peers_of(claim, ranks));
  }
  return total;
}

Agreement::Agreement(Ranks& ranks, const Origin& origin) : ranks_(ranks), origin_(origin) {
  if (ranks.caller == std::this_thread::get_id())
    fail_at<ValueError>(
        origin, "it is called from inside another function on the same Communicator. Give it a second one.");
  lock_ = std::unique_lock(ranks.mutex);
  ranks.caller = std::this_thread::get_id();
}

void Agreement::note_failure() {
  if (!failure_) failure_ = std::current_exception();
}

Agreement::Tally Agreement::open(Claims claims, std::uint64_t checksum, Tally own,
                                 std::int64_t taped_states) {
  const bool could_tell = std::exchange(can_tell_, false);
  std::array<std::uint64_t, 6> words{failure_ ? 1U : 0U, checksum, own[0], own[1], own[2], own[3]};
  ranks_.host->all_reduce(bytes_of(words.data()), bytes_of(words.data()), words.size(), DType::uint64,
                          Transport::Combine::sum);
  ++ranks_.agreements;
  if (words[0] > 0) raise_first_failure();
  if (words[1] == 0) {
    can_tell_ = could_tell;
    return {words[2], words[3], words[4], words[5]};
  }
  std::array range{taped_states, -taped_states};
  ranks_.host->all_reduce(bytes_of(range.data()), bytes_of(range.data()), range.size(), DType::int64,
                          Transport::Combine::min);
  if (range[0] == kNoPlan || range[0] == -range[1] || most_taped_states_) explain(claims);
  most_taped_states_ = range[0];
  can_tell_ = true;
  throw TapesDiffer();
}

void Agreement::require(Claims claims) { open(claims, checksum_of(claims, ranks_), {}, kNoPlan); }

void Agreement::close() {
  can_tell_ = false;
  require(std::array{Claim{origin_, "the call's end"}});
}

void Agreement::abandon() {
  if (!can_tell_) throw;
  note_failure();
  require({});
  internal_error("a failure was not counted");
}

Texts Agreement::gather(const std::string& own) {
  std::int64_t length = std::ssize(own);
  std::vector<std::int64_t> lengths(ranks_.size);
  ranks_.host->all_gather(bytes_of(&length), bytes_of(lengths.data()),
                          std::vector<std::int64_t>(ranks_.size, sizeof(length)));
  std::string every(std::reduce(lengths.begin(), lengths.end()), '\0');
  ranks_.host->all_gather(reinterpret_cast<const std::byte*>(own.data()), bytes_of(every.data()), lengths);
  std::size_t end = 0;
  return collect(lengths, [&](std::int64_t each) { return every.substr((end += each) - each, each); });
}

void Agreement::explain(Claims claims) {
  const std::vector<std::vector<Heard>> heard = collect(gather(encode(claims, ranks_)), decode);
  const std::size_t longest = std::ranges::max(heard, {}, &std::vector<Heard>::size).size();
  for (std::size_t i = 0; i < longest; ++i)
    compare(collect(heard, [&](const std::vector<Heard>& own) { return i < own.size() ? own[i] : Heard(); }));
  fail_at<ValueError>(origin_, "the ranks' checksums differ. They must all run one build of symx.");
}

void Agreement::raise_first_failure() {
  std::string own;
  bool is_foreign = false;
  try {
    if (failure_) std::rethrow_exception(failure_);
  } catch (const Error& error) {
    own = fmt::format("{} (On rank {}.)", error.what(), ranks_.rank);
  } catch (const std::exception& error) {
    own = fmt::format("Error: rank {} threw: {}", ranks_.rank, error.what());
    is_foreign = true;
  } catch (...) {
    own = fmt::format("Error: rank {} threw an exception.", ranks_.rank);
    is_foreign = true;
  }
  const Texts texts = gather(own);
  std::array when{failure_ ? collectives_ * ranks_.size + ranks_.rank : INT64_MAX};
  ranks_.host->all_reduce(bytes_of(when.data()), bytes_of(when.data()), 1, DType::int64,
                          Transport::Combine::min);
  // The user's own exception reaches the user's own handler.
  if (is_foreign) std::rethrow_exception(failure_);
  const std::string& first = texts[when[0] % ranks_.size];
  raise_if_named<TypeError, ShapeError, IndexError, ValueError, NumericError, DeviceError, CompileError,
                 IoError>(first);
  throw Error(first);
}

}  // namespace symx
