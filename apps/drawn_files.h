#pragma once

#include <string>
#include <vector>

namespace tercel::cli {

/// Where the drawn copy of each of `sources` goes, or nothing if `output` is empty. That is a
/// picture's name, one with %i for the source's number, or a folder, which is made. No two results
/// share a name, and none replaces a source.
std::vector<std::string> drawn_files(const std::string& output,
                                     const std::vector<std::string>& sources);

}  // namespace tercel::cli
