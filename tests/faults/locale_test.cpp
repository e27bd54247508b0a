// A host program whose locale writes 1234.5 as 1.234,5.
#include <clocale>
#include <locale>
#include <sstream>

#include "faults/fixture.hpp"
#include "support/files.hpp"

namespace tests {
namespace {

using testing::HasSubstr;

Environment german() { return {{"LOCPATH", SYMX_TEST_LOCALES}, {"LC_ALL", "de_DE.UTF-8"}}; }

template <class T>
std::string printed(const T& value) {
  std::ostringstream text;
  text << value;
  return text.str();
}

/// "c" changes printf and strtod. "c++" changes every new stream as well.
void adopt_locale(const std::string& way) {
  if (way == "c") {
    ASSERT_NE(std::setlocale(LC_ALL, ""), nullptr);
  } else {
    std::locale::global(std::locale(""));
    ASSERT_EQ(printed(1234.5), "1.234,5");
  }
  ASSERT_STREQ(std::localeconv()->decimal_point, ",");
}

void in_german(const std::function<void()>& body) {
  if (role().empty()) {
    for (const char* way : {"c", "c++"}) EXPECT_TRUE(Child(way, german()).passes()) << way;
    return;
  }
  ASSERT_NO_FATAL_FAILURE(adopt_locale(role()));
  body();
}

/// It has fractions, and extents and numbers of four digits, in every place that becomes text.
sx::Function sample() {
  const sx::CustomScalar scaled({.name = "scaled",
                                 .parameters = {"x"},
                                 .expression = "x * T(0.25) + offset<T>()",
                                 .preamble = "template <class N> N offset() { return N(1000.5); }"});
  const Var x = sx::input(DType::float64, {1500}, "x");
  const Var weights = sx::constant(Doubles{0.5, 1234.25}), bias = sx::shared(0.125, "bias");
  return sx::function(
      {x}, {1234.5 * x + 0.0625, cast(x, DType::float32) * 2.5F, scaled(x), x(1200) * weights + bias});
}

void check_sample(const sx::Function& f) {
  const sx::Outputs out = f(Doubles(1500, 2));
  EXPECT_TRUE(holds(out[0], Doubles(1500, 2469.0625)));
  EXPECT_TRUE(holds(out[1], Doubles(1500, 5)));
  EXPECT_TRUE(holds(out[2], Doubles(1500, 1001)));
  EXPECT_TRUE(holds(out[3], Doubles{1.125, 2468.625}));
}

SUITE_ON_DEVICES(DecimalComma);

TEST_P(DecimalComma, ChangesNeitherResultsNorCacheEntries) {
  if (!role().empty()) {
    if (role() != "plain") adopt_locale(role() == "c" ? "c" : "c++");
    EXPECT_EQ(compilations_in([] { check_sample(sample()); }) > 0, role() == "cold");
    return;
  }
  const ScratchFolder folder;
  Environment variables = german();
  variables["SYMX_FLAGS"] = "cache_dir=" + folder.path().string();
  for (const char* way : {"cold", "c", "c++", "plain"}) EXPECT_TRUE(Child(way, variables).passes()) << way;
}

TEST_P(DecimalComma, ChangesNoDescriptionOfAFunction) {
  const auto describe = [] {
    const sx::Function f = sample();
    const Doubles x(1500);
    return std::vector{f.source(x), f.explain(x), f.to_dot(x), to_string(f)};
  };
  const std::vector<std::string> plain = describe();
  in_german([&] { EXPECT_EQ(describe(), plain); });
}

TEST_P(DecimalComma, ChangesNoFile) {
  const ScratchFolder folder;
  const Array values(Doubles(1500, 1234.5));
  const auto save = [&](const std::string& name) {
    const std::string stem = folder.path() / name;
    sx::save_npy(stem + ".npy", values.to(sx::current_device()));
    sample().save(stem + ".symx");
    return std::vector{contents_of(stem + ".npy"), contents_of(stem + ".symx")};
  };
  const std::vector<std::string> plain = save("plain");
  EXPECT_THAT(plain[0], HasSubstr("'shape': (1500,)"));
  in_german([&] {
    EXPECT_TRUE(save("german") == plain);
    EXPECT_TRUE(matches(sx::load_npy(folder.path() / "german.npy"), values));
    check_sample(sx::load_function(folder.path() / "german.symx", {.trust_code = true}));
  });
}

TEST(DecimalCommaInText, LeavesPrintingAsNumPys) {
  in_german([] {
    EXPECT_EQ(printed(Array{1.5, -2.25}), "[ 1.5  -2.25]");
    EXPECT_EQ(printed(Array(1234.5F)), "1234.5");
    EXPECT_EQ(printed(Array{1.5e-10, 2.5e10}), "[1.5e-10 2.5e+10]");
    EXPECT_EQ(printed(Array(Longs{1234567, 7654321})), "[1234567 7654321]");
    EXPECT_EQ(printed(Array{std::complex(1.5, 2.5)}), "[1.5+2.5j]");
    EXPECT_EQ(printed(Shape{1500, 1000000}), "(1500, 1000000)");
    const Var formula = 1234.5 * sx::vector<double>("x") + 0.25;
    EXPECT_EQ(printed(formula), "1234.5 * x + 0.25");
    EXPECT_THAT(sx::to_dot({formula}), HasSubstr("1234.5"));
  });
}

TEST(DecimalCommaInText, LeavesFlagsAndErrorsAlone) {
  in_german([] {
    const sx::Flags flags("max_fusions=1234567,tape_bytes=2048KiB,threads=2");
    EXPECT_THAT(sx::system_report(),
                testing::AllOf(HasSubstr("max_fusions=1234567"), HasSubstr("tape_bytes=2097152")));
    EXPECT_ERROR(ValueError, sx::Flags("threads=1.000"), "4096", "'1.000'");
    const Var x = sx::vector<double>("x"), y = sx::vector<double>("y"), i = sx::vector<std::int64_t>("i");
    EXPECT_ERROR(ShapeError, sx::function({x, y}, x + y)(Doubles(1500), Doubles(2500)), "(1500,)", "(2500,)");
    EXPECT_ERROR(IndexError, sx::function({x, i}, x(i))(Doubles(1500), Longs{1234567}), "1234567", "1500");
  });
}

}  // namespace
}  // namespace tests
