#pragma once

// A Result as the dict of columns that tercel.Result keeps. _core.pyi describes it.

#include "bindings.h"
#include "tercel/predictor.h"

namespace tercel::python {

/// Masks and the map become arrays without a copy.
nb::dict columns_of(Result result);

Result result_from(const nb::dict& columns);

}  // namespace tercel::python
