#include <thread>

#include "access_flags.h"
#include "commands.h"
#include "picture_flags.h"
#include "serve/service.h"
#include "terminal.h"
#include "video_flags.h"

namespace tercel::cli {
namespace {

struct ServeFlags : PictureFlags {
  serve::ServiceOptions service{.access = {.port = 8000}};
  std::vector<serve::Source> sources;

  void parse(CommandLine& line) {
    declare_server(line);
    declare_device(line);
    line.read_next_in_order();
    line.add(
        {.names = "MODEL",
         .help = "[NAME=]MODEL, or a Triton repository. The flags from --classes on are for the "
                 "model that they follow, or for all if they come first",
         .repeated = true},
        [this](const std::string& word) { begin_model(word); });
    line.add({"--classes", "A,B", "Keep only these, by label or number"},
             [this](const std::string& list) { prediction_.classes = parse_classes(list); });
    declare_top(line, prediction_.top);
    declare_selection(line, prediction_);
    declare_pictures(line);
    declare_head_settings(line, options.metadata);
    line.parse();
    end_model();
    service.engine = reporting();
    service.on_download = show_download;
    service.limits.bytes_in_transit =
        std::max<std::size_t>(service.memory, 2 * service.limits.body_bytes);
  }

 private:
  void declare_server(CommandLine& line) {
    line.add({"--host", "HOST", "Where to listen (127.0.0.1); any but loopback needs a token"},
             service.access.host);
    line.add_number({"--port", "N", "The port (8000), or 0 for any that is free"},
                    service.access.port, 0, 65535);
    declare_access(line, service.access);
    line.add_number({"--queue", "N", "Unanswered requests for each model (128)"}, service.queue, 1,
                    100'000);
    declare_millions(line, {"--max-body", "MB", "The largest request (64)"},
                     service.limits.body_bytes);
    declare_millions(line, {"--max-megapixels", "N", "The largest picture (64)"},
                     service.most_pixels);
    declare_millions(line, {"--max-memory", "MB", "For all unanswered requests (1000)"},
                     service.memory);
    line.add_scaled({"--client-timeout", "S", "For a header, or 64 kB of a body, to pass (10)"},
                    service.limits.patience, 0.1, 3600, 1e3);
  }

  static void declare_millions(CommandLine& line, const CommandLine::Option& option, auto& target) {
    line.add_scaled(option, target, 0.001, 1e6, 1e6);
  }

  /// Gives the flags so far to the model before them, and goes back to those for all.
  void end_model() {
    serve::Source& source = sources.empty() ? for_all_ : sources.back();
    source = {source.name, source.address, options.metadata, shapes, prediction_, batch};
    options.metadata = for_all_.settings;
    shapes = for_all_.shapes;
    prediction_ = for_all_.prediction;
    batch = for_all_.batch;
  }

  void begin_model(const std::string& word) {
    end_model();
    std::error_code ignored;
    const auto [given_name, address] = std::filesystem::exists(word, ignored)
                                           ? std::pair(std::string(), word)
                                           : split_assignment(word);
    if (address.empty()) fail("'{}' names no model", word);
    sources.push_back({given_name, address});
  }

  PredictorOptions prediction_;
  serve::Source for_all_;
};

}  // namespace

int serve_command(CommandLine& line) {
  ServeFlags flags;
  flags.parse(line);
  catch_interrupts();
  serve::Service service(flags.service, flags.sources);
  note(text("listening at {}", service.url()));
  while (service.load_next()) {
    if (is_interrupted()) return 0;
  }
  note(text("ready at {}", service.url()));
  while (!is_interrupted()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(250));
    service.refresh();
  }
  note("stopping, once the requests that were accepted are answered");
  return 0;
}

}  // namespace tercel::cli
