// The symx command: looks at this machine, and shows, runs and compiles saved functions.
#include <CLI/CLI.hpp>
#include <iostream>
#include <set>

#include "arguments.hpp"

namespace cli {
namespace {

namespace fs = std::filesystem;
namespace sx = symx;

constexpr int kFailed = 1;
constexpr int kMisused = 2;

struct Request {
  std::string flags;
  std::string file;
  bool trust_code = false;
  std::vector<std::string> arguments;
  std::vector<std::string> outputs;
  std::string saved;
  bool column_major = false;
  std::string action = "size";

  sx::Function load() const { return sx::load_function(file, {.flags = flags, .trust_code = trust_code}); }
  bool writes_archive() const { return outputs.size() == 1 && outputs[0].ends_with(".npz"); }
};

/// Before the call, which may be long.
void check_outputs(const Request& request, std::size_t count) {
  if (!request.outputs.empty() && !request.writes_archive() && request.outputs.size() != count)
    throw UsageError("the function has " + std::to_string(count) +
                     " outputs. Give -o a .npy file for each, or one .npz.");
  std::set<fs::path> taken{fs::weakly_canonical(fs::absolute(request.file))};
  if (!request.saved.empty()) taken.insert(fs::weakly_canonical(fs::absolute(request.saved)));
  for (const std::string& output : request.outputs) {
    if (!taken.insert(fs::weakly_canonical(fs::absolute(output))).second)
      throw UsageError("'" + output + "' is named twice, and would lose what it holds.");
  }
  for (const std::string& argument : request.arguments) {
    std::error_code absent;
    if (fs::equivalent(argument, request.saved, absent))
      throw UsageError("--save would overwrite the argument '" + argument + "'.");
  }
  for (const fs::path& path : taken) {
    if (!fs::is_directory(path.parent_path()))
      throw UsageError("there is no folder for '" + path.string() + "'.");
  }
}

/// The outputs' own if they all have one and those differ, else NumPy's.
std::vector<std::string> output_names(const std::vector<sx::Port>& outputs) {
  std::set<std::string> distinct{""};
  for (const sx::Port& output : outputs) distinct.insert(output.name);
  std::vector<std::string> names;
  names.reserve(outputs.size());
  for (const sx::Port& output : outputs)
    names.push_back(distinct.size() > outputs.size() ? output.name : "arr_" + std::to_string(names.size()));
  return names;
}

void run(const Request& request) {
  const sx::Function function = request.load();
  const std::vector<std::string> names = output_names(function.outputs());
  check_outputs(request, names.size());
  const sx::Outputs results = function.call(read_arguments(function, request.arguments));
  if (request.writes_archive()) {
    std::map<std::string, sx::Array> members;
    for (std::size_t k = 0; k < names.size(); ++k) members.emplace(names[k], results[k]);
    sx::save_npz(request.outputs[0], members);
  } else {
    for (std::size_t k = 0; k < request.outputs.size(); ++k) sx::save_npy(request.outputs[k], results[k]);
  }
  if (request.outputs.empty() && results.count() > 0) std::cout << results << "\n";
  if (!request.saved.empty()) function.save(request.saved);
}

void print(const char* verb, const sx::CacheUsage& usage) {
  if (usage.folder.empty())
    throw sx::IoError("IoError: no cache folder can be used. Name one of your own with the cache_dir flag.");
  std::cout << usage.folder.string() << verb << usage.entries << " entries, " << usage.bytes << " bytes\n";
}

void compile(const Request& request) {
  const sx::Function function = request.load();
  Outlines outlines(request.column_major);
  const std::vector<sx::Array> arguments = read_arguments(function, request.arguments, &outlines);
  const std::vector<sx::Shape> shapes = function.output_shapes(arguments);
  std::vector<sx::Array> destinations;
  for (const sx::Port& output : function.outputs())
    destinations.push_back(outlines.make(output.dtype, shapes[destinations.size()]));
  function.compile_call(arguments, destinations);
  std::cout << sx::counters().compilations << " compilations\n";
  print(" has ", sx::cache_usage());
}

void define_commands(CLI::App& app, Request& request) {
  const auto add = [&](const char* name, const char* description, const std::function<void()>& action) {
    CLI::App* command = app.add_subcommand(name, description);
    command->add_option("--flags", request.flags, "As in SYMX_FLAGS, over which they win");
    return command->callback([&request, action] {
      const sx::Flags flags(request.flags);
      action();
    });
  };
  const auto add_call = [&](CLI::App* command, const char* arguments) {
    command->add_option("function", request.file, "A file that Function::save wrote")->required();
    command->add_option("arguments", request.arguments, arguments);
    command->add_flag("--trust-code", request.trust_code,
                      "Compile and run any source code that the file carries");
    return command;
  };
  add("info", "List the devices, libraries, compiler and flags, and what to install",
      [] { std::cout << sx::system_report(); });
  add("show", "Print a saved function", [&] { std::cout << sx::describe_saved_function(request.file); })
      ->add_option("function", request.file, "A file that Function::save wrote")
      ->required();

  CLI::App* running = add_call(add("run", "Call a saved function once", [&] { run(request); }),
                               "A .npy file or a number for each input, or one .npz file");
  running
      ->add_option("-o,--output", request.outputs,
                   "A .npy file for each output, or one .npz; else they are printed")
      ->allow_extra_args(false);
  running->add_option("--save", request.saved, "Where to save the function afterwards, with its new state");

  add_call(add("compile", "Put a saved function's kernels in the cache", [&] { compile(request); }),
           "A shape such as 100x3, a .npy file or a number for each input")
      ->add_flag("--column-major", request.column_major, "For a caller whose arrays are Fortran's");

  add("cache", "Size or clear the kernel cache",
      [&] {
        request.action == "clear" ? print(" loses ", sx::clear_cache()) : print(" has ", sx::cache_usage());
      })
      ->add_option("action", request.action, "size, or clear")
      ->check(CLI::IsMember({"size", "clear"}));
}

int dispatch(int argc, char** argv) {
  Request request;
  CLI::App app("The command of symx, an array compiler for C++.", "symx");
  app.set_version_flag("--version", "symx " SYMX_VERSION);
  app.require_subcommand(0, 1);
  define_commands(app, request);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kMisused;
  }
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return kMisused;
  }
  if (!std::cout.flush()) throw sx::IoError("IoError: cannot write to standard output.");
  return 0;
}

}  // namespace
}  // namespace cli

int main(int argc, char** argv) {
  try {
    return cli::dispatch(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "symx: " << error.what() << "\n";
    return dynamic_cast<const cli::UsageError*>(&error) != nullptr ? cli::kMisused : cli::kFailed;
  }
}
