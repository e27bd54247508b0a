// The profile as a table, and as a Chrome trace.
#include <unistd.h>

#include <map>
#include <nlohmann/json.hpp>

#include "core/support.hpp"
#include "runtime/io/files.hpp"
#include "runtime/profile/recorder.hpp"

namespace symx {
namespace {

constexpr std::size_t kMostLinesShown = 8;

std::string row_for(const ProfileEntry& entry) {
  std::vector<std::string> lines = entry.lines;
  if (lines.size() > kMostLinesShown) {
    lines.resize(kMostLinesShown);
    lines.emplace_back("...");
  }
  const std::string rate = entry.bytes > 0 && entry.seconds > 0
                               ? fmt::format("{:.1f}", static_cast<double>(entry.bytes) / entry.seconds / 1e9)
                               : "";
  return fmt::format("{:12.3f}{:9}{:12.1f}{:>9}  {}{}\n", entry.seconds * 1e3, entry.count,
                     entry.seconds * 1e6 / static_cast<double>(entry.count), rate, entry.name,
                     lines.empty() ? "" : "  (" + join(lines) + ")");
}

/// The fields that all the events of an entry share, without the closing brace.
std::string common_fields(const ProfileEntry& entry) {
  constexpr std::array kKinds{"call", "plan", "compile", "kernel", "library", "transfer"};
  const nlohmann::json fields{{"ph", "X"},
                              {"pid", getpid()},
                              {"cat", kKinds.at(static_cast<int>(entry.kind))},
                              {"name", entry.kind == Activity::call ? entry.function : entry.name},
                              {"args", {{"function", entry.function}, {"lines", join(entry.lines)}}}};
  std::string text = fields.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  text.pop_back();
  return text;
}

}  // namespace

std::vector<ProfileEntry> profile_entries() {
  std::vector<ProfileEntry> entries = copy_recording().entries;
  std::ranges::stable_sort(entries, std::greater(), &ProfileEntry::seconds);
  return entries;
}

std::string profile_report() {
  std::vector<std::string> functions;
  std::map<std::string, std::string> tables;
  for (const ProfileEntry& entry : profile_entries()) {
    if (!tables.contains(entry.function)) functions.push_back(entry.function);
    tables[entry.function] += row_for(entry);
  }
  const auto table_for = [&](const std::string& function) {
    return fmt::format("Profile of {}\n{:>12}{:>9}{:>12}{:>9}\n{}",
                       function.empty() ? "transfers outside calls" : function, "total ms", "count",
                       "each us", "GB/s", tables.at(function));
  };
  return join(collect(functions, table_for), "\n");
}

void save_trace(const std::filesystem::path& path) {
  const auto [entries, events] = copy_recording();
  const std::vector<std::string> fields = collect(entries, common_fields);
  std::string text = R"({"traceEvents":[)";
  for (const TraceEvent& event : events) {
    text +=
        fmt::format("{}\n{},\"tid\":{},\"ts\":{:.3f},\"dur\":{:.3f}}}", &event == events.data() ? "" : ",",
                    fields[event.entry], event.thread, event.start_seconds * 1e6, event.seconds * 1e6);
  }
  text += "\n]}\n";
  Replacement file(path);
  file.write(std::array{std::as_bytes(std::span(text))});
  file.commit();
}

}  // namespace symx
