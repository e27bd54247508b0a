// The sources of flags: the user's file, the environment, and scopes on this thread.
#include "symx/flags.hpp"

#include <cstdlib>
#include <fstream>

#include "core/error.hpp"
#include "core/settings.hpp"
#include "core/support.hpp"

namespace symx {

struct detail::FlagScope {
  std::string flags;
  std::shared_ptr<const Settings> settings;
  FlagScope* outer = nullptr;
  FlagScope* inner = nullptr;
  std::shared_ptr<FlagScope> keep_alive;  // see ~Flags
};

namespace {

// A plain pointer, so that it outlives the thread's other objects.
thread_local detail::FlagScope* innermost = nullptr;

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

/// One or more flags to a line. `#` starts a comment, and Theano's `[global]` heading is allowed.
Settings with_users_file(Settings settings) {
  const std::string named = environment("SYMXRC");
  const std::string path = named.empty() ? environment("HOME") + "/.symxrc" : named;
  std::ifstream file(path);
  if (!file && !named.empty()) fail<IoError>("cannot read '{}', which SYMXRC names.", path);
  std::string line;
  for (int number = 1; std::getline(file, line); ++number) {
    if (line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
    if (line.starts_with('#') || line.starts_with("[global]")) continue;
    line.erase(std::min({line.find(" #"), line.find("\t#"), line.size()}));
    settings = with_flags(settings, line, fmt::format("{}:{}", path, number));
  }
  return settings;
}

struct ProcessSettings {
  std::shared_ptr<const Settings> settings =
      std::make_shared<Settings>(with_flags(with_users_file({}), environment("SYMX_FLAGS"), "SYMX_FLAGS"));
};

const std::shared_ptr<const Settings>& settings_of(const detail::FlagScope* scope) {
  return scope != nullptr ? scope->settings : immortal<ProcessSettings>().settings;
}

void resolve(detail::FlagScope& scope) {
  scope.settings = std::make_shared<Settings>(with_flags(*settings_of(scope.outer), scope.flags, "Flags"));
}

bool is_on_this_thread(const detail::FlagScope* scope) {
  while (scope->inner != nullptr) scope = scope->inner;
  return scope == innermost;
}

}  // namespace

const std::shared_ptr<const Settings>& current_settings() { return settings_of(innermost); }

Flags::Flags(std::string_view settings) : scope_(std::make_shared<detail::FlagScope>()) {
  scope_->flags = settings;
  scope_->outer = innermost;
  resolve(*scope_);
  if (innermost != nullptr) innermost->inner = scope_.get();
  innermost = scope_.get();
}

Flags::~Flags() {
  if (!is_on_this_thread(scope_.get())) {
    // The thread that made it still points to it, and cannot be told.
    scope_->keep_alive = scope_;
    return;
  }
  // Scopes held in members or optionals need not end in order.
  (scope_->inner != nullptr ? scope_->inner->outer : innermost) = scope_->outer;
  if (scope_->outer != nullptr) scope_->outer->inner = scope_->inner;
  for (detail::FlagScope* scope = scope_->inner; scope != nullptr; scope = scope->inner) resolve(*scope);
}

}  // namespace symx
