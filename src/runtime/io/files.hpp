// Reading a file of known size, and replacing one atomically.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>

#include "core/error.hpp"

namespace symx {

/// Bytes to be read once, from the start.
class Source {
 public:
  /// `name` is as errors give it, with its quotes.
  explicit Source(std::string name) : name_(std::move(name)) {}
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  std::int64_t bytes_left() const { return bytes_left_; }
  /// Throws unless so many are left, so it is safe to allocate for them.
  void expect(std::int64_t bytes, std::string_view what) const;
  void read(void* to, std::int64_t bytes, std::string_view what);
  std::string read_text(std::int64_t bytes, std::string_view what);

  template <class... A>
  [[noreturn]] void refuse(fmt::format_string<A...> text, A&&... arguments) const {
    fail<IoError>("cannot read {}: {}.", name_, fmt::format(text, std::forward<A>(arguments)...));
  }

 protected:
  /// Returns how many it read, and 0 at the end.
  virtual std::int64_t read_some(void* to, std::int64_t bytes) = 0;

  std::int64_t bytes_left_ = 0;

 private:
  std::string name_;
};

/// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  int get() const { return number_; }

 private:
  int number_;
};

class InputFile final : public Source {
 public:
  explicit InputFile(const std::filesystem::path& path);
  int descriptor() const { return descriptor_.get(); }

 private:
  std::int64_t read_some(void* to, std::int64_t bytes) override;

  Descriptor descriptor_;
};

using Pieces = std::span<const std::span<const std::byte>>;

/// A new file beside the old, which takes its place only when it is complete and on the disk. A symbolic link
/// is followed, and the old file's permissions are kept.
class Replacement {
 public:
  explicit Replacement(const std::filesystem::path& path);
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;
  ~Replacement();

  /// It exists, and is empty.
  const std::filesystem::path& draft() const { return draft_; }
  void write(Pieces pieces) const;
  void commit();
  [[noreturn]] void refuse(std::string_view reason) const;

 private:
  /// Throws what errno says.
  void check(bool succeeded) const;

  std::filesystem::path given_;
  std::filesystem::path target_;
  std::filesystem::path draft_;
};

}  // namespace symx
