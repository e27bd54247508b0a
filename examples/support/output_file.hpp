// Writing a file, with errors that name it.
#pragma once

#include <filesystem>
#include <string_view>

namespace examples {

/// For finding a bad path before the work rather than after it. The name must end in `extension`, such as
/// ".png". A file that exists keeps its content.
void require_writable(const std::filesystem::path& path, std::string_view extension);

void write_file(const std::filesystem::path& path, std::string_view content);

}  // namespace examples
