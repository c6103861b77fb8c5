#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <string_view>

#include "tercel/error.h"

namespace tercel {

/// Told how many bytes of a file have arrived.
using DownloadProgress =
    std::function<void(std::string_view file, std::size_t done, std::size_t total)>;

/// The file to give Engine::load for a path, a short name such as "resnet-50", or
/// "hf:OWNER/REPO[/FILE]". A model on Hugging Face is fetched once, into the user's cache, and gets
/// the labels and pre-processing of its repository as metadata.
std::filesystem::path find_model(std::string_view name, const DownloadProgress& progress = {});

}  // namespace tercel
