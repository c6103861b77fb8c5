#pragma once

#include <functional>

#include "video/config/config_file.h"

namespace tercel::video {

/// Deals with the keys of `file` that nothing has read. Fails at one without which the results
/// would be wrong. One that changes results or outputs gets a note to itself, and the harmless
/// share one.
void report_unhonoured(const ConfigFile& file, const std::function<void(std::string_view)>& note);

}  // namespace tercel::video
