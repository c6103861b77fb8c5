#pragma once

// Between Results and the regions of interest on a buffer, as docs/video.md describes them.

#include <gst/video/video.h>

#include "tercel/predictor.h"

namespace tercel::video {

using RegionMeta = GstVideoRegionOfInterestMeta;

/// A region for each object of `result` or, if it is of the whole frame, one for that.
void add_regions(GstBuffer* buffer, const Result& result, bool has_objects, int model_id);

/// Adds to the region of a row what following models have found in it.
void add_found(GstBuffer* buffer, RegionMeta* region, const Result& objects, std::size_t row,
               int model_id);

/// The regions that one model has put on a buffer, and the same as a table.
struct RegionTable {
  std::vector<RegionMeta*> regions;
  Result objects;
};

/// By the model's id, which is 0 for regions from other elements.
std::map<int, RegionTable> regions_of(GstBuffer* buffer, const ImageView& image);

}  // namespace tercel::video
