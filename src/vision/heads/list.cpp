#include "vision/heads/head.h"

namespace tercel {

// A declaration for each file.
extern const Head segmenter_head;
extern const Head classifier_head;
extern const Head rtmo_head, movenet_multi_head;
extern const Head depth_head;
extern const Head detectnet_head;
extern const Head detr_head, rt_detr_head, rf_detr_head, detr_seg_head, rf_detr_seg_head,
    rt_detr_rows_head, rt_detr_best_head, rt_detr_finished_head;
extern const Head embedding_head, face_embedding_head;
extern const Head scrfd_head, yunet_head, retinaface_head;
extern const Head matte_head;
extern const Head nanodet_plus_head, nanodet_head, paddle_boxes_head, paddle_rows_head;
extern const Head nms_plugin_head;
extern const Head ssd_head;
extern const Head text_finder_head;
extern const Head text_direction_head, text_reader_head;
extern const Head hrnet_head, vitpose_head, simcc_head, movenet_head;
extern const Head torchvision_head, mask_rcnn_head, keypoint_rcnn_head;
extern const Head trt_pose_head;
extern const Head yolo_seg_head, yolo_pose_head, yolo_obb_head, box_masks_head;
extern const Head yolo_nas_head, yolo_nas_nms_head, damo_yolo_head;
extern const Head yolov10_head, yolo_rows_head;
extern const Head yolov2_head;
extern const Head yolov3_head, scaled_yolov4_head, yolov3_decoded_head, yolov3_nms_head;
extern const Head yolov5_head, yolov5_raw_head, yolov7_nms_head;
extern const Head yolov8_head, yolov8_raw_head, yolov8_pose_raw_head;
extern const Head yolox_head;

std::span<const Head* const> all_heads() {
  static constexpr std::array heads{&segmenter_head,
                                    &classifier_head,
                                    &rtmo_head,
                                    &movenet_multi_head,
                                    &depth_head,
                                    &detectnet_head,
                                    &detr_head,
                                    &rt_detr_head,
                                    &rf_detr_head,
                                    &detr_seg_head,
                                    &rf_detr_seg_head,
                                    &rt_detr_rows_head,
                                    &rt_detr_best_head,
                                    &rt_detr_finished_head,
                                    &embedding_head,
                                    &face_embedding_head,
                                    &scrfd_head,
                                    &yunet_head,
                                    &retinaface_head,
                                    &matte_head,
                                    &nanodet_plus_head,
                                    &nanodet_head,
                                    &paddle_boxes_head,
                                    &paddle_rows_head,
                                    &nms_plugin_head,
                                    &ssd_head,
                                    &text_finder_head,
                                    &text_direction_head,
                                    &text_reader_head,
                                    &hrnet_head,
                                    &vitpose_head,
                                    &simcc_head,
                                    &movenet_head,
                                    &torchvision_head,
                                    &mask_rcnn_head,
                                    &keypoint_rcnn_head,
                                    &trt_pose_head,
                                    &yolo_seg_head,
                                    &yolo_pose_head,
                                    &yolo_obb_head,
                                    &box_masks_head,
                                    &yolo_nas_head,
                                    &yolo_nas_nms_head,
                                    &damo_yolo_head,
                                    &yolov10_head,
                                    &yolo_rows_head,
                                    &yolov2_head,
                                    &yolov3_head,
                                    &scaled_yolov4_head,
                                    &yolov3_decoded_head,
                                    &yolov3_nms_head,
                                    &yolov5_head,
                                    &yolov5_raw_head,
                                    &yolov7_nms_head,
                                    &yolov8_head,
                                    &yolov8_raw_head,
                                    &yolov8_pose_raw_head,
                                    &yolox_head};
  return heads;
}

}  // namespace tercel
