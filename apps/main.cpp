#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>

#include "base/mapped_file.h"
#include "commands.h"
#include "terminal.h"

namespace tercel::cli {
namespace {

struct Command {
  const char* name;
  int (*run)(CommandLine&);
  const char* summary;
};

constexpr std::array commands{
    Command{"predict", predict_command,
            "Run any model on pictures: boxes, masks, poses, depth, text"},
    Command{"classify", classify_command, "Name what pictures show"},
    Command{"detect", detect_command, "Find objects in pictures, and draw their boxes"},
    Command{"stream", stream_command, "Run a model and track in any number of videos and cameras"},
    Command{"serve", serve_command, "Serve models over HTTP, to curl and to Triton's clients"},
    Command{"eval", eval_command, "Measure accuracy on labelled pictures"},
    Command{"models", models_command, "List the short names; show, update or remove downloads"},
    Command{"devices", devices_command, "List the CPU and the GPUs that can run models"},
    Command{"doctor", doctor_command, "Say what this machine lacks, and what would mend it"},
    Command{"completion", completion_command, "Print what lets bash and zsh complete commands"},
    Command{"build", build_command, "Compile a model into an engine file"},
    Command{"run", run_command, "Run a model on NumPy arrays"},
    Command{"bench", bench_command, "Time a model, whole or layer by layer"},
    Command{"inspect", inspect_command, "Describe a model, draw its graph, or plan it for DLA"},
    Command{"check", check_command, "Compare a compiled model with the reference, layer by layer"},
    Command{"convert", convert_command, "Write a model as repaired, folded ONNX"},
    Command{"quantize", quantize_command,
            "Calibrate a model for INT8, and show its error and speed"},
    Command{"trtexec", trtexec_command, "Build and time an engine, with TensorRT's flags"},
    Command{"imagenet", imagenet_command, "Classify, with jetson-inference's flags"},
    Command{"detectnet", detectnet_command, "Detect, with jetson-inference's flags"},
    Command{"segnet", segnet_command, "Give each pixel a class, likewise"},
    Command{"posenet", posenet_command, "Find poses, likewise"},
    Command{"depthnet", depthnet_command, "Estimate depth, likewise"},
    Command{"backgroundnet", backgroundnet_command, "Remove or replace a background, likewise"},
};

const Command* find_command(std::string_view name) {
  const auto* found = std::ranges::find(commands, name, &Command::name);
  return found != commands.end() ? found : nullptr;
}

std::string overview() {
  std::string lines = "Usage: tercel COMMAND [ARGUMENTS]\n\n";
  for (const Command& command : commands)
    lines += text("  {:<15}{}\n", command.name, command.summary);
  return lines + "\n`tercel COMMAND --help` lists a command's flags.";
}

int run_named(const std::string& name, std::vector<std::string> arguments) {
  const Command* command = find_command(name);
  if (command == nullptr) {
    std::vector<std::string> names(commands.size());
    std::ranges::transform(commands, names.begin(), &Command::name);
    throw UsageError(text("unknown command '{}'{}\n{}", name, suggestion(name, names), overview()));
  }
  try {
    CommandLine line("tercel " + name, command->summary, std::move(arguments));
    return command->run(line);
  } catch (const HelpShown&) {
    return 0;
  } catch (const UsageError& error) {
    throw UsageError(text("{} (see `tercel {} --help`)", error.what(), name));
  }
}

int dispatch(const std::vector<std::string>& words) {
  // Through a link such as `detectnet`, the program is that command.
  const std::string program = std::filesystem::path(words.at(0)).filename();
  if (find_command(program) != nullptr) return run_named(program, {words.begin() + 1, words.end()});

  if (words.size() < 2) throw UsageError(text("no command was given\n{}", overview()));
  const std::string& first = words[1];
  if (first == "--version") {
    print("tercel " TERCEL_VERSION);
  } else if (first == "--help" || first == "-h" || first == "help") {
    print(overview());
  } else {
    return run_named(first, {words.begin() + 2, words.end()});
  }
  return 0;
}

}  // namespace
}  // namespace tercel::cli

int main(int argc, char** argv) {
  using namespace tercel::cli;
  // A closed pipe or a limit on file size then fails a write, which is reported like any other.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    tercel::FileWatch files;
    const tercel::FileWatch::Scope watching(files);
    return dispatch({argv, argv + argc});
  } catch (const UsageError& error) {
    note(error.what());
    return 2;
  } catch (const std::exception& error) {
    note(error.what());
  }
  return 1;
}
