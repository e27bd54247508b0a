// Keeps the process's profile.
#include "runtime/profile/recorder.hpp"

#include <unistd.h>

#include <chrono>
#include <map>
#include <set>

#include "core/fork.hpp"
#include "core/support.hpp"

namespace symx {
namespace {

constexpr std::size_t kMostEvents = 1'000'000;

thread_local const ProfiledCall* current_call = nullptr;

double now_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void report_at_exit();

struct Recorder {
  Recorder() { std::atexit(report_at_exit); }

  void add(ProfileEntry more, double start_seconds) {
    const std::lock_guard lock(mutex);
    const auto [place, is_new] =
        places.try_emplace({more.kind, more.function, more.name, more.lines}, recording.entries.size());
    if (recording.events.size() < kMostEvents)
      recording.events.push_back({place->second, start_seconds, more.seconds, gettid()});
    if (is_new) return recording.entries.push_back(std::move(more));
    ProfileEntry& total = recording.entries[place->second];
    total.count += more.count;
    total.seconds += more.seconds;
    total.bytes += more.bytes;
  }

  ForkSafeMutex mutex;
  Recording recording;
  std::map<std::tuple<Activity, std::string, std::string, std::vector<std::string>>, std::size_t> places;
  std::string trace;
  pid_t process = getpid();
};

void report_at_exit() {
  Recorder& recorder = immortal<Recorder>();
  std::unique_lock lock(recorder.mutex);
  if (recorder.process != getpid() || recorder.recording.entries.empty()) return;
  const std::string trace = recorder.trace;
  lock.unlock();
  try {
    std::fputs(profile_report().c_str(), stderr);
    if (!trace.empty()) save_trace(trace);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "symx: %s\n", error.what());
  }
}

std::vector<std::string> lines_of(std::span<const Origin> origins) {
  std::set<std::pair<std::string_view, int>> lines;
  for (const Origin& origin : origins) {
    const std::string_view path = origin.location.file;
    lines.emplace(path.substr(path.rfind('/') + 1), origin.location.line);
  }
  return collect(lines, [](const auto& line) { return fmt::format("{}:{}", line.first, line.second); });
}

}  // namespace

Recording copy_recording() {
  Recorder& recorder = immortal<Recorder>();
  const std::lock_guard lock(recorder.mutex);
  return recorder.recording;
}

void reset_profile() {
  Recorder& recorder = immortal<Recorder>();
  const std::lock_guard lock(recorder.mutex);
  recorder.recording = {};
  recorder.places.clear();
}

bool is_profiling() { return current_call != nullptr || current_settings()->profiles(); }

Stopwatch::Stopwatch(Activity activity, std::string_view name, std::span<const Origin> origins,
                     std::int64_t bytes, std::int64_t count) {
  if (!is_profiling()) return;
  entry_ = {activity,
            current_call != nullptr ? current_call->function_ : "",
            std::string(name),
            lines_of(origins),
            count,
            0,
            bytes * count};
  start_seconds_ = now_seconds();
}

Stopwatch::~Stopwatch() {
  if (!entry_) return;
  entry_->seconds = seconds_.value_or(now_seconds() - start_seconds_);
  immortal<Recorder>().add(std::move(*entry_), start_seconds_);
}

ProfiledCall::ProfiledCall(const Origin& function, const Settings& settings)
    : function_(to_string(function)),
      outer_(std::exchange(current_call, this)),
      whole_(Activity::call, "call") {
  if (settings.trace.empty()) return;
  std::error_code ignored;
  Recorder& recorder = immortal<Recorder>();
  const std::lock_guard lock(recorder.mutex);
  recorder.trace = std::filesystem::absolute(settings.trace, ignored);
}

ProfiledCall::~ProfiledCall() { current_call = outer_; }

}  // namespace symx
