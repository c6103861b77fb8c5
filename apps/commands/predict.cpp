#include <limits>
#include <utility>

#include "base/atomic_file.h"
#include "cascade_flags.h"
#include "commands.h"
#include "drawn_files.h"
#include "formats/npy.h"
#include "result_text.h"
#include "terminal.h"
#include "vision/results.h"

namespace tercel::cli {
namespace {

struct PredictFlags : PictureFlags {
  std::vector<std::string> sources;
  std::string output;
  std::string maps;
  bool tile = false;
  int top = PredictorOptions().top;
  CascadeFlags cascade;

  void parse(CommandLine& line) {
    declare(line);
    line.add({"IMAGE", "", "Pictures, folders or wildcards"}, sources);
    line.add(
        {"-o,--output", "OUT", "A .jpg or .png to draw the results in, or a folder for several"},
        output);
    line.add({"--maps", "FOLDER", "For an .npy of each picture's classes, alpha or depth"}, maps);
    line.add_overwrite();
    line.add_flag("--tile", "Find small objects in large pictures, by overlapping tiles", tile);
    declare_top(line, top);
    cascade.declare(line, *this);
    declare_pictures(line);
    declare_head_settings(line, options.metadata);
    line.parse();
    cascade.finish(*this);
  }
};

Predictor create_cascade(PredictFlags& flags, std::size_t pictures) {
  flags.cascade.stages[0].options.tile = flags.tile;
  std::optional<Predictor> first;
  for (CascadeStage& stage : flags.cascade.stages) {
    // Objects and tiles are many, even in one picture.
    const bool sees_many = first || flags.tile;
    flags.shapes = stage.shapes;
    stage.options.batch = flags.batch_for(
        *stage.engine, sees_many ? std::numeric_limits<std::size_t>::max() : pictures);
    stage.options.top = flags.top;
    stage.options.fetch_labels = true;
    Predictor predictor(*stage.engine, stage.options);
    note((first ? "then " : "") + predictor.description());
    if (first) {
      first->then(std::move(predictor));
    } else {
      first = std::move(predictor);
    }
  }
  return std::move(*first);
}

void save_map(const Result& result, const std::filesystem::path& file) {
  const Tensor map({DType::f32, {result.map.height, result.map.width}}, result.map.values.data(),
                   nullptr);
  const Tensor typed = map.cast(result.task == Task::segment ? DType::i32 : DType::f32);
  create_folder(file.parent_path());
  write_atomically(file, [&](std::ostream& out) { write_npy(typed.view(), out); });
}

}  // namespace

int predict_command(CommandLine& line) {
  PredictFlags flags;
  flags.parse(line);
  flags.cascade.load(flags);
  const CascadeStage& first = flags.cascade.stages[0];
  const Task task = first.purpose.task;
  if (!flags.maps.empty() && !gives_a_map(task)) {
    throw UsageError(text(
        "--maps is for the tasks segment, matte and depth, and this model's is {}", name_of(task)));
  }

  const DrawnFiles drawn(flags.sources, flags.output, line.guard(),
                         task == Task::matte ? ".png" : "");
  const std::vector<std::string>& files = drawn.sources();
  const std::vector<std::string> maps =
      flags.maps.empty() ? std::vector<std::string>() : names_in_folder(flags.maps, files, ".npy");
  for (const std::string& map : maps) line.guard().writes(map);
  Predictor predictor = create_cascade(flags, files.size());

  return for_each_group(files, flags.tile ? 1 : first.options.batch, [&](PictureGroup& group) {
    const std::vector<Result> results = predictor.predict(group.views());
    for (std::size_t i = 0; i < results.size(); ++i) {
      const std::size_t number = group.numbers[i];
      if (!maps.empty()) save_map(results[i], maps[number]);
      if (flags.json) {
        Json json{{"source", files[number]}};
        json.update(json_of(results[i]));
        if (!maps.empty()) json["map"] = maps[number];
        print(to_line(json));
      } else {
        print_result(files[number], results[i]);
      }
      if (drawn.is_wanted()) drawn.save(std::move(group.images[i]), results[i], number);
    }
  });
}

}  // namespace tercel::cli
