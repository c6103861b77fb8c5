#pragma once

#include <curl/curl.h>

#include "base/late_library.h"

namespace tercel {

struct Libcurl : LateLibrary {
  Libcurl()
      : LateLibrary({"libcurl.so.4"}, "downloads and webhooks need libcurl; install libcurl4") {
    // Left to the first transfer, this would not be safe among threads.
    curl_global_init(CURL_GLOBAL_DEFAULT);
  }

  TERCEL_LATE(curl_global_init);
  TERCEL_LATE(curl_easy_init);
  TERCEL_LATE(curl_easy_cleanup);
  TERCEL_LATE(curl_easy_setopt);
  TERCEL_LATE(curl_easy_getinfo);
  TERCEL_LATE(curl_easy_perform);
  TERCEL_LATE(curl_easy_strerror);
  TERCEL_LATE(curl_slist_append);
  TERCEL_LATE(curl_slist_free_all);
};

inline const Libcurl& libcurl() {
  static const Libcurl library;
  return library;
}

}  // namespace tercel
