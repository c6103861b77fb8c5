#pragma once

#include "tercel/predictor.h"

namespace tercel::cli {

/// For people: the source's name, and a line for each row.
void print_result(const std::string& source, const Result& result);

}  // namespace tercel::cli
