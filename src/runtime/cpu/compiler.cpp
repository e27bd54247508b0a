// Turns generated C++ into a loaded shared object, through the disk cache.
#include "runtime/cpu/compiler.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <sstream>

#include "core/counters.hpp"
#include "core/error.hpp"
#include "core/support.hpp"
#include "runtime/cpu/backend.hpp"
#include "runtime/kernel_cache.hpp"

namespace symx::cpu {
namespace {

namespace fs = std::filesystem;

/// Which build of the compiler this is, found without running it.
std::optional<std::string> identify(const std::string& compiler) {
  const std::optional<fs::path> program = find_program(compiler);
  struct stat status {};
  if (!program || stat(program->c_str(), &status) != 0) return std::nullopt;
  std::error_code ignored;
  return fmt::format("{} {} {}", fs::canonical(*program, ignored).string(), status.st_size, status.st_mtime);
}

/// What GCC does beyond this adds a quarter to its time, and nothing to these kernels' speed.
std::vector<std::string> optimization_for(const std::string& identity, Mode mode) {
  if (mode == Mode::fast_compile) return {"-O1"};
  if (identity.find("g++") == std::string::npos || identity.find("clang") != std::string::npos)
    return {"-O2"};
  return {"-O1",
          "-fexpensive-optimizations",
          "-finline-small-functions",
          "-fcaller-saves",
          "-falign-loops",
          "-fpeephole2"};
}

class TemporaryFolder {
 public:
  TemporaryFolder() {
    std::error_code ignored;
    for (const fs::path& parent : {fs::temp_directory_path(ignored), fs::path("/tmp")}) {
      std::string name = parent / "symx-XXXXXX";
      if (parent.empty() || mkdtemp(name.data()) == nullptr) continue;
      path_ = fs::absolute(name, ignored);
      return;
    }
    fail<IoError>("cannot make a temporary folder to compile in. Set TMPDIR to a writable folder.");
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  fs::path operator/(const std::string& name) const { return path_ / name; }

 private:
  fs::path path_;
};

/// Runs a program, with no shell, and says whether it succeeded.
bool run(std::vector<std::string> command, const fs::path& log) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC,
                                   S_IRUSR | S_IWUSR);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    fail<CompileError>(
        "cannot start the C++ compiler '{}': {}. Install g++, or name a compiler with the cxx flag.",
        command[0], std::generic_category().message(error));
  }
  // If the host program reaps children itself, the status is lost, and the output file has to tell.
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return status == 0;
}

/// Both GCC and clang then ask for a report. GCC bails out instead where it fails to place registers.
bool has_crashed(const fs::path& log) {
  const std::string text = read_file(log).value_or("");
  return text.find("bug report") != std::string::npos || text.find("bailing out") != std::string::npos;
}

SharedObject open_object(const fs::path& path) {
  return {dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL), dlclose};
}

}  // namespace

std::string compiler_of(const Settings& settings) {
  return !settings.cxx.empty() ? settings.cxx : access(SYMX_BUILD_CXX, X_OK) == 0 ? SYMX_BUILD_CXX : "c++";
}

std::optional<fs::path> find_program(const std::string& name) {
  if (contains(name, '/')) return access(name.c_str(), X_OK) == 0 ? std::optional(name) : std::nullopt;
  const char* path = std::getenv("PATH");
  std::istringstream folders(path != nullptr ? path : "/usr/bin:/bin");
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (fs::path candidate = fs::path(folder) / name; access(candidate.c_str(), X_OK) == 0) return candidate;
  }
  return std::nullopt;
}

Compilation::Compilation(const std::string& source, const Target& target, const Settings& settings)
    : source_(source),
      settings_(settings),
      level_(level_of(target)),
      compiler_(compiler_of(settings)),
      // The vectors are explicit and FMAs are placed already, so the compiler is to do neither.
      options_{"-std=c++20",
               "-fno-tree-vectorize",
               "-ffp-contract=off",
               "-fno-math-errno",
               "-fno-trapping-math",
               "-fwrapv",
               "-fno-strict-aliasing",
               "-fno-builtin",
               "-fno-exceptions",
               "-fno-asynchronous-unwind-tables",
               "-fno-stack-protector",
               "-w",
               "-Wno-psabi",
               "-pipe",
               "-fPIC",
               "-shared",
               "-nostdlib"},
      // Each library adds 5 ms of linking. libmvec brings in libm, and the process has libc already.
      libraries_{target.has_vector_math ? "-l:libmvec.so.1" : "-lm", "-lgcc"} {
  if (target.vector_bytes > 16)
    options_.emplace_back(target.vector_bytes == 64 ? "-march=x86-64-v4" : "-march=x86-64-v3");
  const DiskCache cache(settings);
  std::vector<std::string> identities = cache.compilers(cache_key({settings.cxx}), identify(compiler_));
  if (identities.empty()) identities.push_back(compiler_);
  const std::vector<std::string> common = options_;
  for (const std::string& identity : identities) {
    options_ = concatenated(common, optimization_for(identity, settings.mode));
    key_ = cache_key({source, join(options_), join(libraries_), identity, SYMX_PROCESSOR});
    if (identities.size() > 1 && cache.read(key_ + ".so")) break;
  }
}

SharedObject Compilation::load() const {
  // The loader ignores the checksum at the end of the file.
  const DiskCache cache(settings_);
  if (cache.read(key_ + ".so")) {
    if (SharedObject object = open_object(cache.path_of(key_ + ".so"))) return object;
  }
  require_compiler();
  const TemporaryFolder folder;
  const fs::path output = folder / (key_ + ".so");
  // Either place may be mounted without the right to execute.
  SharedObject object = open_object(compile(output) ? cache.path_of(key_ + ".so") : output);
  if (!object) object = open_object(output);
  if (!object) fail<CompileError>("cannot load what '{}' compiled: {}", compiler_, dlerror());
  return object;
}

void Compilation::store() const {
  if (DiskCache(settings_).read(key_ + ".so")) return;
  require_compiler();
  compile(TemporaryFolder() / "kernels.so");
}

void Compilation::require_compiler() const {
  if (find_program(compiler_)) return;
  fail<CompileError>(
      "the C++ compiler '{}' was not found, and {}. Or install g++, or name a compiler with the cxx flag.",
      compiler_, DiskCache(settings_).describe_miss(fmt::format("cpu_level={}", level_)));
}

bool Compilation::compile(const fs::path& output) const {
  const fs::path input = output.parent_path() / "kernels.cpp";
  const fs::path log = output.parent_path() / "log";
  if (!write_file(input, source_)) fail<IoError>("cannot write '{}'. Is the disk full?", input.string());
  std::vector<std::string> command{compiler_, input, "-o", output};
  command.insert(command.end(), options_.begin(), options_.end());
  command.insert(command.end(), libraries_.begin(), libraries_.end());
  bool succeeded = run(command, log);
  // GCC 12, for one, crashes on some selects of 64-bit lanes in SSE2 once it has threaded jumps.
  if (!succeeded && has_crashed(log)) {
    command.insert(command.end(), {"-Og", "-DAFTER_A_CRASH"});
    succeeded = run(command, log);
  }
  ++totals.compilations;
  const std::optional<std::string> binary = read_file(output);
  if (!succeeded || !binary) {
    fail<CompileError>("the C++ compiler '{}' failed on generated code. Its log:\n{}", compiler_,
                       read_file(log).value_or(""));
  }
  return DiskCache(settings_).write(key_ + ".so", *binary);
}

}  // namespace symx::cpu
