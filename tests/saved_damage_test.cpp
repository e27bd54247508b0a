// Saved functions that are damaged, or that symx did not write.
#include <gmock/gmock.h>

#include "runtime/io/zip.hpp"
#include "support/child_process.hpp"
#include "support/errors.hpp"
#include "support/every_primitive.hpp"
#include "support/files.hpp"
#include "support/seeds.hpp"

namespace tests {
namespace {

using sx::Vars;

/// A saved function whose document can be edited, with checksums to match.
class Forgery {
 public:
  explicit Forgery(const sx::Function& f) {
    f.save(path_);
    const sx::ZipReader archive(path_);
    document_ = archive.read_text("function.json");
    for (const std::string& name : archive.names()) {
      if (name.ends_with(".npy")) arrays_[name] = archive.read_array(name);
    }
  }

  const std::string& document() const { return document_; }
  sx::Function load(const std::string& document, const sx::LoadOptions& options = {}) const {
    sx::write_zip(path_, {{"function.json", document}}, arrays_);
    return sx::load_function(path_, options);
  }
  sx::Function with(const std::string& from, const std::string& to) const {
    return load(replaced(document_, from, to));
  }

 private:
  ScratchFolder folder_;
  std::filesystem::path path_ = folder_.path() / "forged.symx";
  std::string document_;
  std::map<std::string, Array> arrays_;
};

TEST(DamagedFunction, IsRefusedOrUnchangedWhicheverByteIsHit) {
  const ScratchFolder folder;
  const Var x = sx::vector<double>("x");
  sx::function({x}, x * sx::shared(Doubles{2, 3}, "w"), {.flags = "mode=reference"})
      .save(folder.path() / "whole");
  const std::string whole = contents_of(folder.path() / "whole");
  for (std::size_t at = 0; at < whole.size(); ++at) {
    EXPECT_ERROR(IoError, sx::load_function(folder.write("short.symx", whole.substr(0, at))), "short.symx");
    std::string bytes = whole;
    bytes[at] = static_cast<char>(bytes[at] ^ 1 << at % 8);
    try {
      EXPECT_TRUE(holds(sx::load_function(folder.write("hit.symx", bytes))(Doubles{1, 10}), Doubles{2, 30}))
          << at;
    } catch (const sx::IoError& error) {
      EXPECT_THAT(error.what(), testing::HasSubstr("hit.symx"));
    }
  }
}

TEST(DamagedFunction, SaysWhatKindOfFileItIs) {
  const ScratchFolder folder;
  sx::save_npz(folder.path() / "a.npz", {{"a", 1}});
  sx::save_npy(folder.path() / "a.npy", 1);
  EXPECT_ERROR(IoError, sx::load_function(folder.path() / "a.npz"), "a.npz", "load_npz");
  EXPECT_ERROR(IoError, sx::load_function(folder.path() / "a.npy"), "a.npy", "load_npy");
  EXPECT_ERROR(IoError, sx::load_function(folder.path()), "a folder");
  EXPECT_ERROR(IoError, sx::load_function(folder.path() / "absent"), "absent", "No such file");
}

TEST(ForgedFunction, IsCheckedAsItIsBuilt) {
  const Var a = sx::input(DType::float64, {2, 3}, "a");
  const Forgery file(sx::function({a}, sum(exp(a), 1), {.flags = "math=strict"}));
  EXPECT_ERROR(IoError, file.with(R"("version":1)", R"("version":2)"), "forged.symx", "format 2",
               "newer symx");
  EXPECT_ERROR(IoError, file.with(R"("axes":[1])", R"("axes":[2])"), "forged.symx", "lacks an axis");
  EXPECT_ERROR(IoError, file.with(R"("exp")", R"("bit_not")"), "does not take that dtype");
  EXPECT_ERROR(IoError, file.with(R"("exp")", R"("system")"), "'system' is not known");
  EXPECT_ERROR(IoError, file.with(R"("operands":[0])", R"("operands":[1])"), "before it is defined");
  EXPECT_ERROR(IoError, file.with(R"("inputs":[0])", R"("inputs":[])"), "not among the inputs");
  EXPECT_ERROR(IoError, file.with("[2,3]", "[4611686018427387904,4]"), "limit");
  EXPECT_ERROR(IoError, file.with("math=strict", "cxx=/bin/false"), "name a program");
  EXPECT_ERROR(IoError, file.load(std::string(100000, '[')), "damaged");
}

TEST(ForgedFunction, StaysWithinItsArrays) {
  const Var x = sx::vector<double>("x"), y = sx::vector<double>("y"), i = sx::vector<std::int64_t>("i");
  for (const char* mode : {"mode=fast_run", "mode=reference"}) {
    const sx::Flags flags(mode);
    const Forgery gather(sx::function({x, y, i}, x(i)));
    const sx::Function unchecked = gather.with(R"("op":"check_index")", R"("op":"first")");
    EXPECT_TRUE(holds(unchecked(Doubles{1, 2}, Doubles{}, Longs{-(1L << 40), 1L << 40}), Doubles{1, 2}));
    const sx::Function checks_another = gather.with(R"("operands":[2,0])", R"("operands":[2,1])");
    EXPECT_ERROR(ValueError, checks_another(Doubles{1, 2}, Doubles(99), Longs{98}), "out of range");

    const auto add = [](const Vars& s, const Vars& item) { return sx::Step{{s[0] + item[0]}, {}}; };
    const Forgery scan(sx::function({x, y}, sx::scan({0.0}, {x}, add).state[0]));
    EXPECT_ERROR(
        ValueError,
        scan.with(R"("op":"row","operands":[0,)", R"("op":"row","operands":[1,)")(Doubles(99), Doubles(2)),
        "more steps than rows");

    const Forgery transform(sx::function({x, y}, rfft(x)));
    EXPECT_ERROR(ValueError, transform.with(R"("floor_divide")", R"("minimum")")(Doubles(99), Doubles{}),
                 "do not fit");
  }
}

/// Changes a number or a truth value, or swaps two quoted words.
std::string mutated(std::string text, Random& random) {
  const auto end = static_cast<int>(text.find(R"("origins")"));
  const auto place = [&] {
    return static_cast<std::size_t>(
        random.between(0, random.chance(0.8) ? end : static_cast<int>(text.size()) - 1));
  };
  if (random.chance(0.1)) {
    const bool truth = random.chance(0.5);
    const std::size_t at = text.find(truth ? "true" : "false", place());
    return at == std::string::npos ? text : text.replace(at, truth ? 4 : 5, truth ? "false" : "true");
  }
  if (random.chance(0.3)) {
    const auto key =
        random.one_of<std::string>({R"("op":")", R"("dtype":")", R"("function":")", R"("kind":")"});
    const std::size_t from = text.find(key, place()), to = text.find(key, place());
    if (from == std::string::npos || to == std::string::npos) return text;
    const auto length = [&](std::size_t at) { return text.find('"', at + key.size()) - at; };
    return text.replace(to, length(to), text.substr(from, length(from)));
  }
  const std::size_t at = text.find_first_of("0123456789", place());
  if (at == std::string::npos) return text;
  const std::size_t length = std::min<std::size_t>(text.find_first_not_of("0123456789", at) - at, 9);
  return text.replace(at, length, std::to_string(std::stoi(text.substr(at, length)) + random.between(-4, 4)));
}

TEST(ForgedFunction, FailsOnlyByAnErrorOfSymx) {
  const Forgery file(every_primitive());
  const std::vector<Array> arguments = every_primitives_arguments();
  int planned = 0, refused = 0;
  for_each_seed(150, [&](std::uint64_t seed) {
    Random random(seed);
    try {
      const sx::Function f = file.load(mutated(file.document(), random), every_primitives_options());
      const sx::Flags device(seed % 2 == 0 ? "device=cpu" : "device=gpu");
      planned += f.source(arguments[0], arguments[1], arguments[2]).empty() ? 0 : 1;
    } catch (const sx::Error&) {
      ++refused;
    }
  });
  EXPECT_TRUE(planned + refused < 20 || (planned > 0 && refused > 0));
}

}  // namespace
}  // namespace tests
