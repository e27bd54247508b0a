// Parses flags.
#include "core/settings.hpp"

#include <algorithm>
#include <charconv>
#include <numeric>
#include <optional>
#include <vector>

#include "core/error.hpp"
#include "core/support.hpp"

namespace symx {
namespace {

using Words = std::vector<std::string_view>;

std::string lower_case(std::string_view text) {
  std::string lowered(text);
  for (char& c : lowered) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lowered;
}

bool is_quote(char c) { return c == '"' || c == '\''; }

std::string_view trim(std::string_view text) {
  constexpr std::string_view kBlank = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kBlank), text.size()));
  return text.substr(0, text.find_last_not_of(kBlank) + 1);
}

/// Drops spaces, and a pair of quotes around the whole text.
std::string_view unwrap(std::string_view text) {
  text = trim(text);
  const bool quoted =
      text.size() >= 2 && is_quote(text.front()) && text.find(text.front(), 1) == text.size() - 1;
  return quoted ? trim(text.substr(1, text.size() - 2)) : text;
}

/// Splits at commas, except inside quotes. An apostrophe within a word opens no quote.
Words split_pairs(std::string_view text) {
  Words pairs;
  std::size_t start = 0;
  char previous = ',';
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (is_quote(text[i]) && (previous == ',' || previous == '=')) {
      i = std::min(text.find(text[i], i + 1), text.size() - 1);
    } else if (text[i] == ',') {
      pairs.push_back(text.substr(start, i - start));
      start = i + 1;
    }
    if (text[i] != ' ') previous = text[i];
  }
  pairs.push_back(text.substr(start));
  return pairs;
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t best = std::min({row[j] + 1, row[j - 1] + 1, diagonal + (c != b[j - 1])});
      diagonal = std::exchange(row[j], best);
    }
  }
  return row.back();
}

std::string_view nearest(std::string_view word, const Words& candidates) {
  const auto distance = [&](std::string_view other) {
    return edit_distance(lower_case(word), lower_case(other));
  };
  return *std::min_element(candidates.begin(), candidates.end(),
                           [&](auto a, auto b) { return distance(a) < distance(b); });
}

/// The leading integer of the text, and the rest.
std::optional<std::pair<std::int64_t, std::string_view>> split_number(std::string_view text) {
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || number < 0) return std::nullopt;
  return std::pair(number, trim(text.substr(end - text.data())));
}

/// One flag's value, and the ways to read it.
struct Value {
  std::string_view source;
  std::string_view key;
  std::string_view text;

  template <class T>
  T choice(std::initializer_list<std::pair<std::string_view, T>> options) const {
    for (const auto& [name, meaning] : options) {
      if (name == lower_case(text)) return meaning;
    }
    const Words names = collect(options, [](const auto& option) { return option.first; });
    fail<ValueError>("{}: '{}' is not a value of {}. Did you mean '{}'? The values are {}.", source, text,
                     key, nearest(text, names), join(names));
  }

  bool truth() const { return choice<bool>({{"false", false}, {"true", true}, {"0", false}, {"1", true}}); }

  std::int64_t count(std::int64_t least = 0, std::int64_t most = Settings::kUnlimited) const {
    const auto number = split_number(text);
    if (number && number->second.empty() && number->first >= least && number->first <= most)
      return number->first;
    fail<ValueError>("{}: {} takes a whole number from {} to {}, not '{}'.", source, key, least, most, text);
  }

  std::int64_t bytes() const {
    const auto number = split_number(text);
    if (number && number->second.empty()) return number->first;
    const int shift =
        number ? Value{source, key, number->second}.choice<int>({{"kib", 10}, {"mib", 20}, {"gib", 30}}) : 0;
    if (number && number->first <= Settings::kUnlimited >> shift) return number->first << shift;
    fail<ValueError>("{}: {} takes a number of bytes, such as 1000000 or 512MiB, not '{}'.", source, key,
                     text);
  }
};

void set_device(Settings& settings, Value value) {
  settings.gpu_ordinal = -1;
  const std::size_t digits = value.text.find_last_not_of("0123456789") + 1;
  const std::string stem = lower_case(value.text.substr(0, digits));
  if (digits < value.text.size() && contains(Words{"gpu", "cuda", "gpu:", "cuda:"}, stem)) {
    settings.gpu_ordinal =
        static_cast<int>(Value{value.source, "a GPU's number", value.text.substr(digits)}.count(0, 1023));
    value.text = "gpu";
  }
  using enum DeviceChoice;
  settings.device =
      value.choice<DeviceChoice>({{"cpu", cpu}, {"gpu", gpu}, {"auto", automatic}, {"cuda", gpu}});
}

void set_mode(Settings& settings, Value value) {
  const std::string spelling = lower_case(value.text);
  if (spelling == "debugmode" || spelling == "debug_mode") value.text = "debug";
  if (spelling == "nanguardmode") value.text = "nan_guard";
  using enum Mode;
  settings.mode = value.choice<Mode>({{"fast_run", fast_run},
                                      {"fast_compile", fast_compile},
                                      {"reference", reference},
                                      {"debug", debug},
                                      {"nan_guard", nan_guard}});
}

void set_gpu_arch(Settings& settings, Value value) {
  const std::string text = lower_case(value.text);
  const auto number = split_number(std::string_view(text).substr(text.starts_with("sm_") ? 3 : 0));
  if (text != "auto" && (!number || !number->second.empty() || number->first < 1 || number->first > 999))
    fail<ValueError>("{}: gpu_arch takes auto, or an architecture such as sm_90, not '{}'.", value.source,
                     value.text);
  settings.gpu_arch = number ? static_cast<int>(number->first) : 0;
}

struct Key {
  std::string_view name;
  void (*set)(Settings&, Value);
};

// clang-format off
constexpr Key kKeys[] = {
    {"device", set_device},
    {"floatX", [](Settings& s, Value v) {
       s.float_x = v.choice<DType>({{"float64", DType::float64}, {"float32", DType::float32}}); }},
    {"mode", set_mode},
    {"math", [](Settings& s, Value v) {
       s.math = v.choice<Math>({{"stable", Math::stable}, {"strict", Math::strict}, {"fast", Math::fast}}); }},
    {"bounds", [](Settings& s, Value v) { s.clamp_bounds = v.choice<bool>({{"check", false}, {"clamp", true}}); }},
    {"on_singular", [](Settings& s, Value v) {
       s.nan_on_singular = v.choice<bool>({{"raise", false}, {"nan", true}}); }},
    {"on_disconnected", [](Settings& s, Value v) {
       s.zero_on_disconnected = v.choice<bool>({{"raise", false}, {"zero", true}}); }},
    {"tape_bytes", [](Settings& s, Value v) { s.tape_bytes = v.bytes(); }},
    {"on_unused_input", [](Settings& s, Value v) {
       s.on_unused_input = v.choice<OnUnusedInput>(
           {{"ignore", OnUnusedInput::ignore}, {"warn", OnUnusedInput::warn}, {"raise", OnUnusedInput::raise}}); }},
    {"allow_input_downcast", [](Settings& s, Value v) { s.allow_input_downcast = v.truth(); }},
    {"deterministic", [](Settings& s, Value v) { s.deterministic = v.truth(); }},
    {"profile", [](Settings& s, Value v) { s.profile = v.truth(); }},
    {"trace", [](Settings& s, Value v) { s.trace = v.text; }},
    {"poison", [](Settings& s, Value v) { s.poison = v.truth(); }},
    {"cache_bytes", [](Settings& s, Value v) { s.cache_bytes = v.bytes(); }},
    {"threads", [](Settings& s, Value v) { s.threads = static_cast<int>(v.count(1, 4096)); }},
    {"cache_dir", [](Settings& s, Value v) { s.cache_dir = v.text; }},
    {"cxx", [](Settings& s, Value v) { s.cxx = v.text; }},
    {"cpu_level", [](Settings& s, Value v) {
       s.cpu_level = v.choice<CpuLevel>({{"auto", CpuLevel::automatic}, {"baseline", CpuLevel::baseline},
                                         {"avx2", CpuLevel::avx2}, {"avx512", CpuLevel::avx512}}); }},
    {"gpu_arch", set_gpu_arch},
    {"max_rewrites", [](Settings& s, Value v) { s.max_rewrites = v.count(); }},
    {"max_fusions", [](Settings& s, Value v) { s.max_fusions = v.count(); }},
};
// clang-format on

const Key& find_key(std::string_view name, std::string_view source) {
  for (const Key& key : kKeys) {
    if (lower_case(key.name) == lower_case(name)) return key;
  }
  const Words names = collect(kKeys, [](const Key& key) { return key.name; });
  fail<ValueError>("{}: there is no flag '{}'. Did you mean '{}'?", source, name, nearest(name, names));
}

}  // namespace

Settings with_flags(Settings settings, std::string_view flags, std::string_view source) {
  for (std::string_view pair : split_pairs(unwrap(flags))) {
    pair = unwrap(pair);
    if (pair.empty()) continue;
    const std::size_t equals = pair.find('=');
    const Key& key = find_key(unwrap(pair.substr(0, equals)), source);
    if (equals == std::string_view::npos)
      fail<ValueError>("{}: '{}' has no value. Write {}=...", source, pair, key.name);
    key.set(settings, {source, key.name, unwrap(pair.substr(equals + 1))});
  }
  return settings;
}

std::string join_flags(std::string_view earlier, std::string_view later) {
  Words pairs = concatenated(split_pairs(unwrap(earlier)), split_pairs(unwrap(later)));
  std::erase_if(pairs, [](std::string_view pair) { return unwrap(pair).empty(); });
  return join(pairs, ",");
}

std::string portable_flags(std::string_view flags) {
  Words kept;
  for (const std::string_view pair : split_pairs(unwrap(flags))) {
    const std::string key = lower_case(unwrap(unwrap(pair).substr(0, unwrap(pair).find('='))));
    if (!contains(Words{"", "cxx", "cache_dir", "cache_bytes", "trace"}, key)) kept.push_back(unwrap(pair));
  }
  return join(kept, ",");
}

std::vector<std::string> list_flags(const Settings& s) {
  const auto choice = [](const char* key, auto value, const Words& names) {
    return fmt::format("{}={}", key, names[static_cast<std::size_t>(value)]);
  };
  const auto count = [](const char* key, std::int64_t value, std::int64_t unset) {
    return value == unset ? std::string() : fmt::format("{}={}", key, value);
  };
  const auto text = [](const char* key, const std::string& value) {
    return value.empty() ? value : fmt::format("{}={}", key, value);
  };
  std::vector<std::string> pairs{
      choice("device", s.device,
             {"cpu", s.gpu_ordinal < 0 ? "gpu" : fmt::format("gpu{}", s.gpu_ordinal), "auto"}),
      text("floatX", to_string(s.float_x)),
      choice("mode", s.mode, {"fast_run", "fast_compile", "reference", "debug", "nan_guard"}),
      choice("math", s.math, {"strict", "stable", "fast"}),
      choice("bounds", s.clamp_bounds, {"check", "clamp"}),
      choice("on_singular", s.nan_on_singular, {"raise", "nan"}),
      choice("on_disconnected", s.zero_on_disconnected, {"raise", "zero"}),
      choice("on_unused_input", s.on_unused_input, {"ignore", "warn", "raise"}),
      choice("allow_input_downcast", s.allow_input_downcast, {"false", "true"}),
      choice("deterministic", s.deterministic, {"false", "true"}),
      choice("profile", s.profile, {"false", "true"}),
      text("trace", s.trace),
      choice("poison", s.poison, {"false", "true"}),
      choice("cpu_level", s.cpu_level, {"auto", "baseline", "avx2", "avx512"}),
      text("gpu_arch", s.gpu_arch > 0 ? fmt::format("sm_{}", s.gpu_arch) : "auto"),
      count("tape_bytes", s.tape_bytes, -1),
      count("threads", s.threads, 0),
      count("max_rewrites", s.max_rewrites, Settings::kUnlimited),
      count("max_fusions", s.max_fusions, Settings::kUnlimited),
      count("cache_bytes", s.cache_bytes, -1),
      text("cache_dir", s.cache_dir),
      text("cxx", s.cxx)};
  std::erase(pairs, "");
  return pairs;
}

}  // namespace symx
