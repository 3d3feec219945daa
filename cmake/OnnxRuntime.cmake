# Looks for ONNX Runtime's C headers, which Debian lacks: where ./dev installs
# them, and then under the usual prefixes.

set(cache "$ENV{XDG_CACHE_HOME}")
if(NOT cache)
  set(cache "$ENV{HOME}/.cache")
endif()
set(ONNXRUNTIME_PREFIX "${cache}/mortise/onnxruntime-cpp")
find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_ep_c_api.h
  HINTS "${ONNXRUNTIME_PREFIX}/include"
  PATH_SUFFIXES onnxruntime onnxruntime/core/session
  DOC "The folder that has onnxruntime_ep_c_api.h, of version 1.24 or later")
