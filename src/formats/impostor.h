#pragma once

#include <string_view>

namespace tercel {

/// Fails, saying what `contents` looks like and what to do, if it is one of the things that people
/// get in place of a model: nothing, a Git LFS pointer, a web page, an archive.
void refuse_impostor(std::string_view contents);

}  // namespace tercel
