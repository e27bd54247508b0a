// Keeps the process's profile.
#pragma once

#include <span>

#include "core/settings.hpp"
#include "graph/ir/node.hpp"
#include "symx/profile.hpp"

namespace symx {

using Activity = ProfileEntry::Kind;

struct TraceEvent {
  std::size_t entry;
  double start_seconds;
  double seconds;
  int thread;
};

struct Recording {
  std::vector<ProfileEntry> entries;
  std::vector<TraceEvent> events;
};
Recording copy_recording();

/// Whether this thread is in a ProfiledCall, or else has profile=true in force.
bool is_profiling();

/// Times what happens while it lives, if this thread is profiling.
class Stopwatch {
 public:
  Stopwatch(Activity activity, std::string_view name, std::span<const Origin> origins = {},
            std::int64_t bytes = 0, std::int64_t count = 1);
  Stopwatch(const Stopwatch&) = delete;
  Stopwatch& operator=(const Stopwatch&) = delete;
  ~Stopwatch();

  bool is_running() const { return entry_.has_value(); }
  /// For a device that has a clock of its own.
  void set_seconds(double seconds) { seconds_ = seconds; }

 private:
  std::optional<ProfileEntry> entry_;
  double start_seconds_ = 0;
  std::optional<double> seconds_;
};

/// While it lives, what this thread does is put down to one function.
class ProfiledCall {
 public:
  ProfiledCall(const Origin& function, const Settings& settings);
  ProfiledCall(const ProfiledCall&) = delete;
  ProfiledCall& operator=(const ProfiledCall&) = delete;
  ~ProfiledCall();

 private:
  friend class Stopwatch;
  std::string function_;
  const ProfiledCall* outer_;
  Stopwatch whole_;
};

}  // namespace symx
