// libFuzzer's target for symx's own parsers. The first byte of an input chooses one. Each may only succeed or
// throw its own kind of Error.
#include <unistd.h>
#include <zip.h>

#include <cstdlib>
#include <fstream>
#include <symx/symx.hpp>

namespace {

namespace sx = symx;
namespace fs = std::filesystem;

struct ScratchFile {
  ~ScratchFile() { unlink(path.c_str()); }
  fs::path path = fs::temp_directory_path() / ("symx-parsers-" + std::to_string(getpid()));
};

const fs::path& holding(std::string_view bytes) {
  static const ScratchFile kFile;
  std::ofstream(kFile.path, std::ios::binary) << bytes;
  return kFile.path;
}

/// The text as a saved function's document, with the checksums right.
const fs::path& archive_of(std::string_view document) {
  static const ScratchFile kFile{holding("").string() + ".zip"};
  sx::save_npz(kFile.path, {{"arrays/0", sx::Array{1.0, 2.0, 3.0}}, {"arrays/1", sx::Array(2)}});
  zip_t* archive = zip_open(kFile.path.c_str(), 0, nullptr);
  const zip_int64_t member = zip_file_add(archive, "function.json",
                                          zip_source_buffer(archive, document.data(), document.size(), 0), 0);
  zip_set_file_compression(archive, member, ZIP_CM_STORE, 0);
  zip_close(archive);
  return kFile.path;
}

/// It plans the function too, unless that could rightly take long.
void load(const fs::path& path) {
  const sx::Function f = sx::load_function(path);
  static_cast<void>(to_string(f));
  std::vector<sx::Array> arguments;
  for (const sx::Port& port : f.inputs()) {
    if (port.shape.size() > 6) return;
    sx::Shape small;
    for (const std::int64_t extent : port.shape) small.push_back(extent == 2 ? 2 : 3);
    arguments.push_back(sx::Array::zeros(small, port.dtype));
  }
  static_cast<void>(f.output_shapes(arguments));
  if (arguments.size() == 1) static_cast<void>(f.source(arguments[0]));
}

/// The first byte gives their number and ranks.
sx::Vars operands_for(unsigned char byte) {
  sx::Vars operands;
  for (int k = 0; k <= byte % 4 % 3; ++k)
    operands.push_back(sx::ones(std::vector(byte >> (2 + 2 * k) & 3, 2)));
  return operands;
}

void parse(unsigned parser, std::string_view text) {
  const std::string_view rest = text.substr(text.empty() ? 0 : 1);
  const unsigned char first = text.empty() ? 0 : text[0];
  switch (parser % 7) {
    case 0: static_cast<void>(sx::Flags(text)); return;
    case 1: sx::load_npy(holding(text)); return;
    case 2: sx::load_npz(holding(text)); return;
    case 3: return load(holding(text));
    case 4: return load(archive_of(text));
    case 5: sx::eval(sx::einsum(rest, operands_for(first))); return;
    default: sx::vectorize([](const sx::Vars& x) { return sx::Vars{x[0]}; }, operands_for(first), rest);
  }
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  const sx::Flags interpreted("mode=reference");
  try {
    if (size > 0) parse(static_cast<unsigned char>(data[0]), {data + 1, size - 1});
  } catch (const sx::Error& error) {
    // A plain Error is a fault in symx itself.
    if (typeid(error) == typeid(sx::Error)) throw;
  }
  return 0;
}
