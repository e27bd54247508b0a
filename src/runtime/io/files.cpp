// Reading a file of known size, and replacing one atomically.
#include "runtime/io/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>

namespace symx {
namespace {

namespace fs = std::filesystem;

constexpr int kMostLinks = 40;

std::string last_error() { return std::generic_category().message(errno); }

/// Also to a file that is not there yet.
fs::path follow_links(fs::path path) {
  std::error_code error;
  for (int left = kMostLinks; left > 0 && fs::is_symlink(path, error); --left)
    path = path.parent_path() / fs::read_symlink(path, error);
  return path;
}

fs::path folder_of(const fs::path& path) { return path.has_parent_path() ? path.parent_path() : "."; }

}  // namespace

void Source::expect(std::int64_t bytes, std::string_view what) const {
  if (bytes > bytes_left_)
    refuse("it is cut short: {} takes {} bytes, but {} are left", what, bytes, bytes_left_);
}

void Source::read(void* to, std::int64_t bytes, std::string_view what) {
  expect(bytes, what);
  for (std::int64_t done = 0; done < bytes;) {
    const std::int64_t count = read_some(static_cast<std::byte*>(to) + done, bytes - done);
    if (count == 0) refuse("it ends within {}", what);
    done += count;
  }
  bytes_left_ -= bytes;
}

std::string Source::read_text(std::int64_t bytes, std::string_view what) {
  expect(bytes, what);
  std::string text(bytes, '\0');
  read(text.data(), bytes, what);
  return text;
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

// Without O_NONBLOCK, opening a pipe would wait for its writer.
InputFile::InputFile(const fs::path& path)
    : Source("'" + path.string() + "'"), descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  struct stat status {};
  if (descriptor() < 0 || fstat(descriptor(), &status) != 0) refuse("{}", last_error());
  if (!S_ISREG(status.st_mode))
    refuse("it is {}", S_ISDIR(status.st_mode) ? "a folder" : "not a regular file");
  bytes_left_ = status.st_size;
}

std::int64_t InputFile::read_some(void* to, std::int64_t bytes) {
  while (true) {
    const ssize_t count = ::read(descriptor(), to, bytes);
    if (count >= 0) return count;
    if (errno != EINTR) refuse("{}", last_error());
  }
}

Replacement::Replacement(const fs::path& path) : given_(path), target_(follow_links(path)) {
  struct stat status {};
  const bool exists = stat(target_.c_str(), &status) == 0;
  check(exists || errno == ENOENT);
  if (!target_.has_filename() || (exists && !S_ISREG(status.st_mode))) refuse("it is not a regular file");
  check(!exists || faccessat(AT_FDCWD, target_.c_str(), W_OK, AT_EACCESS) == 0);
  std::random_device random;
  const fs::path draft = folder_of(target_) / fmt::format(".symx-{:08x}{:08x}.part", random(), random());
  const mode_t mode = exists ? (status.st_mode & ACCESSPERMS) | S_IRUSR | S_IWUSR : DEFFILEMODE;
  check(Descriptor(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode)).get() >= 0);
  draft_ = draft;
}

Replacement::~Replacement() {
  if (!draft_.empty()) unlink(draft_.c_str());
}

void Replacement::write(Pieces pieces) const {
  const Descriptor file(open(draft_.c_str(), O_WRONLY | O_CLOEXEC));
  check(file.get() >= 0);
  for (std::span<const std::byte> piece : pieces) {
    while (!piece.empty()) {
      const ssize_t count = ::write(file.get(), piece.data(), piece.size());
      check(count >= 0 || errno == EINTR);
      piece = piece.subspan(std::max<ssize_t>(count, 0));
    }
  }
  // A network's file system may tell of a full disk only now, and only through this descriptor.
  check(fsync(file.get()) == 0 || errno == EINVAL);
}

void Replacement::commit() {
  const Descriptor file(open(draft_.c_str(), O_RDWR | O_CLOEXEC));
  check(file.get() >= 0);
  // Some file systems have no owners or modes to keep.
  if (struct stat old{}; stat(target_.c_str(), &old) == 0) {
    std::ignore = fchown(file.get(), -1, old.st_gid);
    fchmod(file.get(), old.st_mode & ACCESSPERMS);
  }
  check(fsync(file.get()) == 0 || errno == EINVAL);
  check(rename(draft_.c_str(), target_.c_str()) == 0);
  draft_.clear();
  if (const Descriptor folder(open(folder_of(target_).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
      folder.get() >= 0)
    fsync(folder.get());
}

void Replacement::check(bool succeeded) const {
  if (!succeeded) refuse(last_error());
}

void Replacement::refuse(std::string_view reason) const {
  fail<IoError>("cannot write '{}': {}. Whatever was there is unchanged.", given_.string(), reason);
}

}  // namespace symx
