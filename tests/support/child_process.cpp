// Starts this executable again as the probe, and collects what it prints.
#include "support/child_process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <iterator>
#include <stdexcept>
#include <system_error>
#include <vector>

#include "symx/symx.hpp"

namespace tests {
namespace {

std::vector<std::string> child_environment(const ScratchFolder& home, Environment variables) {
  variables.emplace("HOME", home.path().string());
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    const std::size_t equals = text.find('=');
    if (text.starts_with("SYMX") || text.starts_with("XDG_CACHE_HOME=")) continue;
    variables.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  std::vector<std::string> entries;
  for (const auto& [name, value] : variables) entries.emplace_back(name).append("=").append(value);
  return entries;
}

}  // namespace

int probe_main() {
  try {
    const symx::Var x = symx::vector("x");
    const symx::Array result = symx::function({x}, 2 * x + 1)(std::vector<float>{1, 2, 3});
    std::cout << "dtype=" << result.dtype() << "\ndevice=" << result.device() << "\nresult=" << result
              << "\ncompilations=" << symx::counters().compilations << "\n";
    return 0;
  } catch (const symx::Error& error) {
    std::cout << error.what() << "\n";
    return 1;
  }
}

int copy_main(const std::vector<std::filesystem::path>& paths) {
  try {
    for (const std::filesystem::path& path : paths) {
      const std::filesystem::path copy = path.parent_path() / ("copy " + path.filename().string());
      path.extension() == ".npz" ? symx::save_npz(copy, symx::load_npz(path))
                                 : symx::save_npy(copy, symx::load_npy(path));
    }
    return 0;
  } catch (const symx::Error& error) {
    std::cout << error.what() << "\n";
    return 1;
  }
}

int status_of_fork(const std::function<void()>& action) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    try {
      action();
    } catch (const std::exception& error) {
      std::cerr << error.what() << "\n";
    }
    _exit(EXIT_FAILURE);
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) != child)
    throw std::system_error(errno, std::generic_category(), "fork");
  return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

ScratchFolder::ScratchFolder() {
  std::string name = std::filesystem::temp_directory_path() / "symx-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::system_error(errno, std::generic_category(), name);
  path_ = name;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::filesystem::path ScratchFolder::write(const std::string& name, const std::string& text) const {
  std::ofstream(path_ / name) << text;
  return path_ / name;
}

std::string run_probe(const ScratchFolder& home, const Environment& variables) {
  std::vector<std::string> entries = child_environment(home, variables);
  std::vector<char*> environment;
  environment.reserve(entries.size() + 1);
  for (std::string& entry : entries) environment.push_back(entry.data());
  environment.push_back(nullptr);

  std::string program = std::filesystem::read_symlink("/proc/self/exe");
  std::string option = kProbeOption;
  const std::array<char*, 3> arguments{program.data(), option.data(), nullptr};

  const ScratchFolder logs;
  const std::filesystem::path log = logs.write("output", "");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  const int failure =
      posix_spawn(&child, program.c_str(), &actions, nullptr, arguments.data(), environment.data());
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) throw std::system_error(failure, std::generic_category(), program);

  int status = 0;
  if (waitpid(child, &status, 0) != child) throw std::system_error(errno, std::generic_category(), "waitpid");
  std::ifstream file(log);
  std::string output(std::istreambuf_iterator<char>(file), {});
  if (!WIFEXITED(status)) throw std::runtime_error("the probe ended by a signal after printing: " + output);
  return output;
}

}  // namespace tests
