#pragma once

#include <map>

#include "graph/model.h"
#include "quantize/histogram.h"
#include "quantize/scheme.h"

namespace tercel::quantize {

/// A layer's weights in 8 bits, symmetric, with a scale for each filter.
struct IntegerLayer {
  Tensor weights;
  Tensor scales;
  Tensor bias;  ///< In floats. Absent if the layer keeps its own.
};

/// The mean of each channel of a layer's input, as it is and on its grid.
struct ChannelMeans {
  std::vector<double> exact;
  std::vector<double> rounded;
};

/// With `means`, moves the bias so that the mean of each of the output's channels stays as it was.
IntegerLayer quantize_layer(const Node& layer, const Grid& input, const ChannelMeans* means);

/// All that it takes to run any set of a standardised model's layers in integers.
struct Parameters {
  std::map<std::string, Grid> grids;
  std::map<std::string, IntegerLayer> layers;
};

/// Adds the Q/DQ nodes for `layers`. A tensor that has no grid stays in floating point.
void insert_pairs(Model& model, const Parameters& parameters, const Names& layers);

}  // namespace tercel::quantize
