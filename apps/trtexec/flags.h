#pragma once

// The flags of NVIDIA's trtexec, versions 8 to 10.

#include "model_flags.h"

namespace tercel::cli::trtexec {

/// "NAME:VALUE,NAME:VALUE". A name may hold one `*`.
using Spec = std::vector<std::pair<std::string, std::string>>;

/// The value for each of the model's inputs that `spec` names. Fails on a name that fits none.
std::map<std::string, std::string> by_input(const Spec& spec, const Engine& engine);

struct Schedule {
  double warm_up_ms = 200;
  double duration = 3;  ///< Seconds. Negative runs until the program is stopped.
  int iterations = 10;
  int streams = 1;
  double idle_ms = 0;
  bool skips_transfers = false;
  bool exposes_transfers = false;
};

struct Flags {
  ModelFlags model;
  bool loads_engine = false;
  std::string save_engine;
  bool skips_inference = false;
  bool tells_version = false;

  Spec min_shapes, opt_shapes, max_shapes, shapes;
  Spec input_files, debug_files;
  std::string input_formats, output_formats;

  bool int8 = false;
  std::string calibration_cache;
  std::optional<int> dla_core;
  bool allows_fallback = false;
  bool reports_dla = false;

  Schedule schedule;
  int average_runs = 10;
  std::vector<double> percentiles{90, 95, 99};

  bool dumps_output = false, dumps_raw = false, dumps_profile = false, dumps_layers = false;
  std::string export_output, export_profile, export_layers, export_times;

  /// Those that were given, but have no meaning in tercel.
  std::vector<std::string> idle;
};

Flags parse_flags(CommandLine& line);

}  // namespace tercel::cli::trtexec
