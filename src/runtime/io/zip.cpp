// Zip archives of arrays and text, and NumPy's .npz files, which are those.
#include "runtime/io/zip.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <zip.h>

#include <deque>

#include "core/fork.hpp"
#include "core/support.hpp"
#include "symx/io.hpp"

namespace symx {
namespace {

/// No deflated stream grows by more.
constexpr std::uint64_t kGreatestRatio = 1032;
constexpr std::string_view kSuffix = ".npy";

std::string error_text(int code) {
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  std::string text = zip_error_strerror(&error);
  zip_error_fini(&error);
  return text;
}

/// libzip converts dates under a lock of glibc's, which neither a fork nor ThreadSanitizer knows of.
zip_t* open_archive(int descriptor, int& code) {
  const std::lock_guard lock(immortal<ForkSafeMutex>());
  return zip_fdopen(descriptor, 0, &code);
}

class MemberSource final : public Source {
 public:
  MemberSource(std::string name, zip_t* archive, std::uint64_t index, std::int64_t bytes)
      : Source(std::move(name)), file_(zip_fopen_index(archive, index, 0), zip_fclose) {
    if (!file_) refuse("{}", zip_strerror(archive));
    bytes_left_ = bytes;
  }

  /// libzip compares the checksum when it meets the end.
  void finish() {
    std::array<std::byte, 4096> rest{};
    while (bytes_left_ > 0) read(rest.data(), std::min(bytes_left_, std::ssize(rest)), "its contents");
    if (read_some(rest.data(), 1) != 0) refuse("it is longer than it claims");
  }

 private:
  std::int64_t read_some(void* to, std::int64_t bytes) override {
    const zip_int64_t count = zip_fread(file_.get(), to, std::min<std::int64_t>(bytes, 1 << 30));
    if (count < 0) refuse("it is damaged ({})", zip_file_strerror(file_.get()));
    return count;
  }

  std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file_;
};

class ZipWriter {
 public:
  explicit ZipWriter(const Replacement& file) : file_(file) {
    int code = 0;
    archive_.reset(zip_open(file.draft().c_str(), ZIP_TRUNCATE, &code));
    if (!archive_) file.refuse(error_text(code));
  }

  /// The pieces must stay until `finish`.
  void add(const std::string& name, Pieces pieces, zip_int32_t method) {
    const auto fragments = collect(pieces, [](std::span<const std::byte> piece) {
      return zip_buffer_fragment_t{reinterpret_cast<zip_uint8_t*>(const_cast<std::byte*>(piece.data())),
                                   piece.size()};
    });
    zip_source_t* source = zip_source_buffer_fragment(archive_.get(), fragments.data(), fragments.size(), 0);
    const zip_int64_t index =
        source != nullptr ? zip_file_add(archive_.get(), name.c_str(), source, ZIP_FL_ENC_GUESS) : -1;
    if (index < 0) zip_source_free(source);
    check(index >= 0 &&
          zip_set_file_compression(archive_.get(), index, method, method == ZIP_CM_STORE ? 0 : 6) == 0);
  }

  void finish() {
    check(zip_close(archive_.get()) == 0);
    std::ignore = archive_.release();
  }

 private:
  void check(bool succeeded) const {
    if (!succeeded) file_.refuse(zip_strerror(archive_.get()));
  }

  const Replacement& file_;
  std::unique_ptr<zip_t, void (*)(zip_t*)> archive_{nullptr, zip_discard};
};

}  // namespace

ZipReader::ZipReader(const std::filesystem::path& path)
    : path_(path), file_(path), archive_(nullptr, zip_discard) {
  const std::int64_t file_bytes = file_.bytes_left();
  const std::string start = file_.read_text(std::min<std::int64_t>(file_bytes, 6), "its header");
  if (start.empty()) file_.refuse("it is empty");
  if (start.ends_with("NUMPY")) file_.refuse("it holds a single array. Use load_npy");
  const int copy = fcntl(file_.descriptor(), F_DUPFD_CLOEXEC, 0);
  lseek(copy, 0, SEEK_SET);
  int code = 0;
  archive_.reset(open_archive(copy, code));
  if (!archive_) {
    close(copy);
    file_.refuse("it is damaged, cut short, or no archive ({})", error_text(code));
  }
  auto room = static_cast<std::uint64_t>(file_bytes);
  for (std::uint64_t index = 0; std::cmp_less(index, zip_get_num_entries(archive_.get(), 0)); ++index) {
    zip_stat_t member;
    if (zip_stat_index(archive_.get(), index, 0, &member) != 0)
      file_.refuse("{}", zip_strerror(archive_.get()));
    if (member.comp_method != ZIP_CM_STORE && member.comp_method != ZIP_CM_DEFLATE)
      file_.refuse("'{}' is neither stored nor deflated", member.name);
    if (member.comp_size > room ||
        member.size > member.comp_size * (member.comp_method == ZIP_CM_STORE ? 1 : kGreatestRatio))
      file_.refuse("it is damaged: '{}' claims more bytes than the file can hold", member.name);
    room -= member.comp_size;
    if (!members_.try_emplace(member.name, Member{index, static_cast<std::int64_t>(member.size)}).second)
      file_.refuse("it has '{}' twice", member.name);
    names_.emplace_back(member.name);
  }
}

void ZipReader::read(const std::string& name, const std::function<void(Source&)>& consume) const {
  const auto found = members_.find(name);
  if (found == members_.end()) file_.refuse("it lacks '{}'", name);
  MemberSource source(fmt::format("'{}' in '{}'", name, path_.string()), archive_.get(), found->second.index,
                      found->second.bytes);
  consume(source);
  source.finish();
}

std::string ZipReader::read_text(const std::string& name) const {
  std::string text;
  read(name, [&](Source& source) { text = source.read_text(source.bytes_left(), "its text"); });
  return text;
}

Array ZipReader::read_array(const std::string& name) const {
  Array array;
  read(name, [&](Source& source) { array = read_npy(source); });
  return array;
}

void write_zip(const std::filesystem::path& path, const std::map<std::string, std::string>& texts,
               const std::map<std::string, Array>& arrays) {
  Replacement file(path);
  if (texts.empty() && arrays.empty()) {
    // libzip would remove an empty archive, which is only the record that ends one.
    constexpr std::array<char, 22> kEnd{'P', 'K', 5, 6};
    file.write(std::array<std::span<const std::byte>, 1>{std::as_bytes(std::span(kEnd))});
    return file.commit();
  }
  std::deque<NpyImage> images;
  ZipWriter archive(file);
  for (const auto& [name, text] : texts)
    archive.add(name, std::array{std::as_bytes(std::span(text))}, ZIP_CM_DEFLATE);
  for (const auto& [name, array] : arrays)
    archive.add(name, images.emplace_back(array).pieces(), ZIP_CM_STORE);
  archive.finish();
  file.commit();
}

std::map<std::string, Array> load_npz(const std::filesystem::path& path) {
  const ZipReader archive(path);
  std::map<std::string, Array> arrays;
  for (const std::string& name : archive.names()) {
    // Tools that pack a folder add these.
    if (name.ends_with('/') || name.starts_with("__MACOSX/")) continue;
    const std::string key = name.substr(0, name.size() - (name.ends_with(kSuffix) ? kSuffix.size() : 0));
    if (!arrays.try_emplace(key, archive.read_array(name)).second)
      fail<IoError>("cannot read '{}': it has '{}' twice.", path.string(), key);
  }
  return arrays;
}

void save_npz(const std::filesystem::path& path, const std::map<std::string, Array>& arrays) {
  std::map<std::string, Array> members;
  for (const auto& [name, array] : arrays) {
    if (contains(name, '\0') || name.size() + kSuffix.size() > UINT16_MAX || name.starts_with("__MACOSX/"))
      fail<ValueError>("save_npz: an archive cannot have a member named '{}'.", name.substr(0, 64).c_str());
    members.emplace(name + std::string(kSuffix), array);
  }
  write_zip(path, {}, members);
}

}  // namespace symx
