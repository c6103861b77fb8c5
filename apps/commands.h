#pragma once

// Each command declares its arguments, parses them, does its work and returns the exit status.
// To add one, write a file in commands/, and list it here and in main.cpp.

#include "command_line.h"

namespace tercel::cli {

int backgroundnet_command(CommandLine& line);
int bench_command(CommandLine& line);
int build_command(CommandLine& line);
int check_command(CommandLine& line);
int classify_command(CommandLine& line);
int completion_command(CommandLine& line);
int convert_command(CommandLine& line);
int depthnet_command(CommandLine& line);
int detect_command(CommandLine& line);
int detectnet_command(CommandLine& line);
int devices_command(CommandLine& line);
int doctor_command(CommandLine& line);
int eval_command(CommandLine& line);
int imagenet_command(CommandLine& line);
int inspect_command(CommandLine& line);
int models_command(CommandLine& line);
int posenet_command(CommandLine& line);
int predict_command(CommandLine& line);
int quantize_command(CommandLine& line);
int run_command(CommandLine& line);
int segnet_command(CommandLine& line);
int serve_command(CommandLine& line);
int stream_command(CommandLine& line);
int trtexec_command(CommandLine& line);

}  // namespace tercel::cli
