// NumPy's files: damaged ones, and saves that fail. tests/numpy_test.py compares with NumPy itself.
#include <gmock/gmock.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

#include "support/backend.hpp"
#include "support/child_process.hpp"
#include "support/files.hpp"

namespace tests {
namespace {

namespace fs = std::filesystem;

std::string npy(const std::string& header, const std::string& elements = "") {
  return std::string("\x93NUMPY\1\0", 8) + static_cast<char>(header.size()) +
         static_cast<char>(header.size() >> 8) + header + elements;
}

std::string header_of(const std::string& descr, const std::string& shape) {
  return "{'descr': " + descr + ", 'fortran_order': False, 'shape': " + shape + ", }\n";
}

SUITE_ON_EVERY_BACKEND(NumpyFiles);

TEST_P(NumpyFiles, HoldArraysOfAnyDTypeLayoutAndDevice) {
  const ScratchFolder folder;
  std::map<std::string, Array> arrays{{"größe/none", Array::zeros({2, 0}, DType::int8)}, {"", 2.5F}};
  const Array storage = counting({24}).to(sx::current_device());
  arrays["strided"] = view_of(storage, 20, {2, 3, 2}, {1, -8, 0});
  for (const DType dtype : kDTypes)
    arrays[to_string(dtype)] = small_integers(dtype, {3, 2}).to(sx::current_device());
  sx::save_npz(folder.path() / "all.npz", arrays);
  const std::map<std::string, Array> loaded = sx::load_npz(folder.path() / "all.npz");
  EXPECT_EQ(loaded.size(), arrays.size());
  for (const auto& [name, array] : arrays) {
    sx::save_npy(folder.path() / "one.npy", array);
    EXPECT_TRUE(matches(sx::load_npy(folder.path() / "one.npy"), array)) << name;
    EXPECT_TRUE(matches(loaded.at(name), array)) << name;
  }
}

TEST(NpyHeader, MayBeAsOtherWritersLayItOut) {
  const ScratchFolder folder;
  for (const char* header : {"{'descr': '<i2', 'fortran_order': False, 'shape': (2L,), }   \n",
                             R"({"shape":(2),"fortran_order":True,"descr":"i2"})",
                             "{u'descr': u'=i2', u'fortran_order': False, u'shape': ( 2 , )}"})
    EXPECT_TRUE(
        holds(sx::load_npy(folder.write("a.npy", npy(header, std::string("\1\0\2\1", 4)))), Doubles{1, 258}));
  const Array truths = sx::load_npy(folder.write("b.npy", npy(header_of("'|b1'", "(1,)"), "\xff")));
  EXPECT_EQ(*reinterpret_cast<const char*>(truths.data<bool>()), 1);
}

TEST(NpyHeader, IsCheckedBeforeAnythingIsAllocated) {
  const ScratchFolder folder;
  const auto load = [&](const std::string& bytes) { return sx::load_npy(folder.write("bad.npy", bytes)); };
  const std::int64_t peak = extra_bytes_in([&] {
    EXPECT_ERROR(IoError, load(npy(header_of("'<f8'", "(1000000000,)"), "12345678")), "bad.npy",
                 "8000000000 bytes, but 8");
    EXPECT_ERROR(IoError, load(npy(header_of("'<f8'", "(4294967296, 4294967296)"))), "bad.npy", "limit");
    EXPECT_ERROR(IoError, load(std::string("\x93NUMPY\2\0\xff\xff\xff\xff", 12)), "bad.npy",
                 "claims 4294967295");
  });
  EXPECT_EQ(peak, 0);
  EXPECT_ERROR(IoError, load(npy(header_of("'<f8'", "(-1,)"))), "header is damaged");
  EXPECT_ERROR(IoError, load(npy("{'descr': '<f8', 'shape': (), 'shape': ()}", "12345678")),
               "header is damaged");
  EXPECT_ERROR(IoError, load(npy(header_of("'|O'", "(1,)"))), "'|O'");
  EXPECT_ERROR(IoError, load(npy(header_of("[('x', '<f8')]", "(1,)"))), "records");
  EXPECT_ERROR(IoError, load(std::string("\x93NUMPY\4\0", 8)), "version is 4");
  EXPECT_ERROR(IoError, load("1.0, 2.0, 3.0\n"), "no .npy file");
  const std::string whole = npy(header_of("'<f8'", "(1,)"), "12345678");
  for (std::size_t size = 0; size < whole.size(); ++size)
    EXPECT_ERROR(IoError, load(whole.substr(0, size)), "bad.npy");
}

TEST(NpzFile, IsCheckedAgainstItsSizeAndItsChecksums) {
  const ScratchFolder folder;
  sx::save_npz(folder.path() / "good.npz", {{"w", Longs{0x4141414141414141}}});
  const std::string whole = contents_of(folder.path() / "good.npz");
  EXPECT_ERROR(IoError, sx::load_npz(folder.write("bad.npz", replaced(whole, "AAAA", "AABA"))), "'w.npy' in",
               "bad.npz", "CRC");
  std::string boastful = whole;
  boastful[whole.find("PK\1\2") + 27] = 0x7f;
  EXPECT_ERROR(IoError, sx::load_npz(folder.write("bad.npz", boastful)), "bad.npz", "claims more bytes");
  EXPECT_ERROR(IoError, sx::load_npy(folder.path() / "good.npz"), "load_npz");
}

class Saving : public testing::TestWithParam<std::string> {
 protected:
  void save(const fs::path& path, std::int64_t length) const {
    const Array array = counting({length});
    if (GetParam() == "npy") sx::save_npy(path, array);
    if (GetParam() == "npz") sx::save_npz(path, {{"a", array}});
    if (GetParam() == "function") sx::function({}, sx::shared(array)).save(path);
  }
  std::ptrdiff_t file_count() const { return std::distance(fs::directory_iterator(folder_.path()), {}); }

  ScratchFolder folder_;
  fs::path path_ = folder_.path() / "state";
};
INSTANTIATE_TEST_SUITE_P(, Saving, testing::Values("npy", "npz", "function"));

// Past the limit on a file's size, a write fails as on a full disk, or else the process is killed.
TEST_P(Saving, LeavesTheOldFileWholeIfItFailsOrIsKilled) {
  save(path_, 3);
  const std::string old = contents_of(path_);
  const auto save_past_the_limit = [&](sighandler_t handler) {
    const rlimit most{20000, 20000}, no_core{0, 0};
    if (std::signal(SIGXFSZ, handler) == SIG_ERR) _exit(1);
    setrlimit(RLIMIT_CORE, &no_core);
    setrlimit(RLIMIT_FSIZE, &most);
    _exit(throws<sx::IoError>([&] { save(path_, 10000); }, "IoError", {"state", "unchanged"}) ? 0 : 1);
  };
  EXPECT_EQ(status_of_fork([&] { save_past_the_limit(SIG_IGN); }), 0);
  EXPECT_EQ(file_count(), 1);
  EXPECT_EQ(status_of_fork([&] { save_past_the_limit(SIG_DFL); }), -SIGXFSZ);
  EXPECT_EQ(contents_of(path_), old);
}

TEST_P(Saving, KeepsLinksAndPermissions) {
  save(path_, 3);
  constexpr fs::perms kPrivate = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(path_, kPrivate);
  fs::create_symlink("state", folder_.path() / "latest");
  save(folder_.path() / "latest", 1000);
  EXPECT_TRUE(fs::is_symlink(folder_.path() / "latest"));
  EXPECT_GT(fs::file_size(path_), 8000);
  EXPECT_EQ(fs::status(path_).permissions(), kPrivate);
  EXPECT_EQ(file_count(), 2);
}

TEST_P(Saving, NamesAPlaceThatCannotBeWritten) {
  EXPECT_ERROR(IoError, save(path_ / "inside", 3), "state/inside", "No such file");
  EXPECT_ERROR(IoError, save(folder_.path(), 3), "not a regular file");
  EXPECT_EQ(file_count(), 0);
}

}  // namespace
}  // namespace tests
