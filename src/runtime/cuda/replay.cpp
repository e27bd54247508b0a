// Replays lists of calls as CUDA graphs. A kernel's arguments are patched in as they change. Library calls
// and copies cannot be, so a graph serves only while those are the same.
#include "runtime/cuda/replay.hpp"

#include <algorithm>
#include <deque>
#include <list>

#include "core/support.hpp"

namespace symx::cuda {
namespace {

/// Enough for results that take turns between a few blocks of the pool.
constexpr std::size_t kMostGraphs = 4;

using Calls = std::vector<DeviceCall>;

bool differ_only_in_kernels(const Calls& a, const Calls& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](const DeviceCall& x, const DeviceCall& y) {
    if (const auto* gemm = std::get_if<GemmCall>(&x)) return *gemm == std::get<GemmCall>(y);
    if (const auto* call = std::get_if<ProcedureCall>(&x)) return *call == std::get<ProcedureCall>(y);
    return std::holds_alternative<KernelCall>(x) || std::get<CopyCall>(x) == std::get<CopyCall>(y);
  });
}

bool are_equal(const Calls& a, const Calls& b) {
  return differ_only_in_kernels(a, b) &&
         std::equal(a.begin(), a.end(), b.begin(), [](const DeviceCall& x, const DeviceCall& y) {
           return !std::holds_alternative<KernelCall>(x) ||
                  std::get<KernelCall>(x).words == std::get<KernelCall>(y).words;
         });
}

class Recording {
 public:
  Recording(const ReplayTarget& target, Calls calls, const Settings& settings)
      : target_(target), calls_(std::move(calls)) {
    Stream recorder = target.queue.recorder();
    driver().check(driver().begin_capture(recorder, kRelaxedCapture), "record a CUDA graph");
    const auto end = [&] {
      GraphHandle graph = nullptr;
      const Status status = driver().end_capture(recorder, &graph);
      graph_.reset(graph);
      return status;
    };
    try {
      for (const DeviceCall& call : calls_) {
        target.submit(call, recorder, settings);
        nodes_.push_back(last_node(recorder));
      }
    } catch (...) {
      end();
      throw;
    }
    driver().check(end(), "record a CUDA graph");
    ExecutableGraph executable = nullptr;
    driver().check(driver().instantiate(&executable, graph_.get(), 0), "prepare a CUDA graph");
    executable_.reset(executable);
  }

  const Calls& calls() const { return calls_; }

  /// For when the driver may not be called.
  void abandon() {
    std::ignore = graph_.release();
    std::ignore = executable_.release();
  }

  /// Launches that are in flight keep the arguments that they had.
  void patch(Calls& calls) {
    for (std::size_t i = 0; i < calls.size(); ++i) {
      auto* wanted = std::get_if<KernelCall>(&calls[i]);
      if (wanted == nullptr || wanted->words == std::get<KernelCall>(calls_[i]).words) continue;
      SmallBuffer<void*> pointers(wanted->words.size());
      for (std::size_t k = 0; k < pointers.size(); ++k) pointers[k] = &wanted->words[k];
      const Launch& launch = *wanted->launch;
      const KernelNodeParameters parameters{target_.kernel_of(launch),
                                            {static_cast<unsigned>(launch.tasks), 1, 1},
                                            {static_cast<unsigned>(launch.threads_per_block), 1, 1},
                                            static_cast<unsigned>(launch.shared_bytes),
                                            pointers.data(),
                                            nullptr};
      driver().check(driver().set_kernel_node(executable_.get(), nodes_[i], &parameters),
                     "update a CUDA graph");
      calls_[i] = std::move(calls[i]);
    }
  }

  void launch() const {
    driver().check(driver().launch_graph(executable_.get(), target_.queue.stream()), "launch a CUDA graph");
  }

 private:
  static GraphNode last_node(Stream recorder) {
    int state = 0;
    const GraphNode* ends = nullptr;
    std::size_t count = 0;
    driver().check(driver().capture_info(recorder, &state, nullptr, nullptr, &ends, &count),
                   "record a CUDA graph");
    return count > 0 ? ends[0] : nullptr;
  }

  const ReplayTarget& target_;
  Calls calls_;
  std::vector<GraphNode> nodes_;
  std::unique_ptr<OpaqueGraph, Status (*)(GraphHandle)> graph_{nullptr, driver().destroy_graph};
  std::unique_ptr<OpaqueExecutableGraph, Status (*)(ExecutableGraph)> executable_{
      nullptr, driver().destroy_executable};
};

class GraphReplayer final : public Replayer {
 public:
  explicit GraphReplayer(ReplayTarget target) : target_(std::move(target)) {}
  GraphReplayer(const GraphReplayer&) = delete;
  GraphReplayer& operator=(const GraphReplayer&) = delete;
  ~GraphReplayer() override {
    const ContextScope scope(target_.queue.context());
    if (is_lost_to_fork())
      std::for_each(recordings_.begin(), recordings_.end(), std::mem_fn(&Recording::abandon));
    recordings_.clear();
  }

  void run(Calls calls, std::int64_t times, const Settings& settings) override {
    const Turn turn(target_.queue);
    const auto fits = [&](const Calls& other) { return differ_only_in_kernels(calls, other); };
    const auto is_equal = [&](const Calls& other) { return are_equal(calls, other); };
    const auto find = [&](const auto& matches) {
      return std::find_if(recordings_.begin(), recordings_.end(),
                          [&](const Recording& r) { return matches(r.calls()); });
    };
    if (const auto exact = find(is_equal); exact != recordings_.end()) {
      recordings_.splice(recordings_.begin(), recordings_, exact);
    } else if (const auto close = find(fits); close == recordings_.end()) {
      // Recording costs many launches, so it waits for a list that recurs. Running one first also lets a
      // library set itself up, which it could not while it is recorded.
      for (const DeviceCall& call : calls) target_.submit(call, target_.queue.stream(), settings);
      if (--times == 0 && std::none_of(recent_.begin(), recent_.end(), fits))
        return remember(std::move(calls));
      recordings_.emplace_front(target_, std::move(calls), settings);
      if (recordings_.size() > kMostGraphs) recordings_.pop_back();
    } else if (recordings_.size() < kMostGraphs && std::any_of(recent_.begin(), recent_.end(), is_equal)) {
      // Addresses that take turns get a graph each, since a patch costs as much as a launch.
      recordings_.emplace_front(target_, std::move(calls), settings);
    } else {
      recordings_.splice(recordings_.begin(), recordings_, close);
      if (recordings_.size() < kMostGraphs) remember(calls);
      close->patch(calls);
    }
    for (; times > 0; --times) recordings_.front().launch();
  }

 private:
  void remember(Calls calls) {
    recent_.push_back(std::move(calls));
    if (recent_.size() > kMostGraphs) recent_.pop_front();
  }

  ReplayTarget target_;
  std::list<Recording> recordings_;  // the last used first
  std::deque<Calls> recent_;         // that were not recorded
};

}  // namespace

std::unique_ptr<Replayer> make_graph_replayer(ReplayTarget target) {
  return std::make_unique<GraphReplayer>(std::move(target));
}

}  // namespace symx::cuda
