#pragma once

// Working on a Result's rows, whichever columns it has.

#include <span>

#include "tercel/predictor.h"

namespace tercel {

/// Calls `visit` with the name of each of Result's columns, and a pointer to that member.
void for_each_column(const auto& visit) {
  visit("boxes", &Result::boxes);
  visit("scores", &Result::scores);
  visit("classes", &Result::classes);
  visit("labels", &Result::labels);
  visit("attributes", &Result::attributes);
  visit("ids", &Result::ids);
  visit("keypoints", &Result::keypoints);
  visit("corners", &Result::corners);
  visit("masks", &Result::masks);
  visit("vectors", &Result::vectors);
  visit("texts", &Result::texts);
  visit("found", &Result::found);
}

inline bool gives_a_map(Task task) {
  return task == Task::segment || task == Task::matte || task == Task::depth;
}

/// Fails unless `result`, which a user may have made, is a whole table.
void check_columns(const Result& result);

/// Only these rows, in this order. None may come twice.
Result rows_of(Result result, std::span<const std::size_t> rows);

/// A column that only one of the two has gets blank entries for the other's rows.
void append_rows(Result& to, Result from);

/// Adds to an object what a following model found in its region. `finds_objects` is that model's.
void add_finding(Result& objects, std::size_t row, Result finding, bool finds_objects);

std::vector<Detection> detections_of(const Result& result);
std::vector<Classification> classifications_of(const Result& result);
Result result_of(std::span<const Detection> detections);

}  // namespace tercel
