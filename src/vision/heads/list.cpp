#include "vision/heads/head.h"

namespace tercel {

extern const Head classifier_head, embedding_head, face_embedding_head;
extern const Head yolov2_head;
extern const Head yolov3_head, scaled_yolov4_head, yolov3_decoded_head, yolov3_nms_head;
extern const Head yolov5_head, yolov5_raw_head, yolov7_nms_head;
extern const Head yolov8_head, yolov8_raw_head;
extern const Head yolov10_head, yolo_rows_head;
extern const Head yolox_head, nms_plugin_head, ssd_head, detectnet_head;
extern const Head detr_head, rt_detr_head, rt_detr_rows_head, rt_detr_best_head,
    rt_detr_finished_head, rf_detr_head;

std::span<const Head* const> all_heads() {
  static constexpr std::array heads{
      &classifier_head, &embedding_head,     &face_embedding_head, &yolov2_head,
      &yolov3_head,     &scaled_yolov4_head, &yolov3_decoded_head, &yolov3_nms_head,
      &yolov5_head,     &yolov5_raw_head,    &yolov7_nms_head,     &yolov8_head,
      &yolov8_raw_head, &yolov10_head,       &yolo_rows_head,      &yolox_head,
      &nms_plugin_head, &ssd_head,           &detectnet_head,      &detr_head,
      &rt_detr_head,    &rt_detr_rows_head,  &rt_detr_best_head,   &rt_detr_finished_head,
      &rf_detr_head};
  return heads;
}

}  // namespace tercel
