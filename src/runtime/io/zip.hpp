// Zip archives of arrays and text, by libzip.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "runtime/io/npy.hpp"

struct zip;

namespace symx {

class ZipReader {
 public:
  /// Checks the sizes that the members claim against the file's.
  explicit ZipReader(const std::filesystem::path& path);

  /// In the archive's order.
  const std::vector<std::string>& names() const { return names_; }
  bool has(const std::string& name) const { return members_.contains(name); }
  // These check the member's checksum.
  std::string read_text(const std::string& name) const;
  Array read_array(const std::string& name) const;

 private:
  struct Member {
    std::uint64_t index;
    std::int64_t bytes;
  };
  void read(const std::string& name, const std::function<void(Source&)>& consume) const;

  std::filesystem::path path_;
  InputFile file_;
  std::unique_ptr<zip, void (*)(zip*)> archive_;
  std::vector<std::string> names_;
  std::map<std::string, Member> members_;
};

/// Atomically. Texts are deflated, and arrays stored as they are, as NumPy's savez does.
void write_zip(const std::filesystem::path& path, const std::map<std::string, std::string>& texts,
               const std::map<std::string, Array>& arrays);

}  // namespace symx
