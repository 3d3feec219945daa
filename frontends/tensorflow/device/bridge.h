#ifndef MORTISE_FRONTENDS_TENSORFLOW_DEVICE_BRIDGE_H_
#define MORTISE_FRONTENDS_TENSORFLOW_DEVICE_BRIDGE_H_

#include <map>
#include <string>
#include <string_view>

#include "base/mutex.h"
#include "device/eager_api.h"
#include "mortise/host/host.h"

namespace mortise::tensorflow {

// What the TensorFlow name of each of our devices begins with.
inline constexpr std::string_view kDevicePrefix =
    "/job:localhost/replica:0/task:0/device:MORTISE:";

// A place under its name in TensorFlow. It moves data between the two, and
// keeps the counts. It is never destroyed, since tensors may outlive
// TensorFlow's context. Thread-safe.
class Bridge {
 public:
  // A place has one bridge, however its name is spelt.
  static absl::StatusOr<Bridge*> Open(std::string_view place_name);

  const Place& place() const { return place_; }
  const std::string& name() const { return name_; }

  absl::StatusOr<Tensor> CopyIn(const TensorType& type, std::string_view bytes);
  absl::Status CopyOut(const Tensor& tensor, std::span<char> bytes);

  void CountOnDevice(std::string_view op);
  void CountInTensorFlow(std::string_view op);
  // By "on_device.OP", "in_tensorflow.OP", "in_fallback.OP", "copied.in" and
  // "copied.out".
  std::map<std::string, int64_t> Counts() const;

 private:
  using Tally = std::map<std::string, int64_t, std::less<>>;

  Bridge(const Host& host, Place place, std::string name)
      : host_(host), place_(std::move(place)), name_(std::move(name)) {}

  void Add(Tally Bridge::*which, std::string_view key, int64_t amount);

  const Host& host_;
  const Place place_;
  const std::string name_;
  mutable Mutex mutex_;
  Tally on_device_ ABSL_GUARDED_BY(mutex_);
  Tally in_tensorflow_ ABSL_GUARDED_BY(mutex_);
  Tally copied_ ABSL_GUARDED_BY(mutex_);
};

// Makes a plugin's message valid UTF-8, which an exception needs.
absl::Status ForPython(const absl::Status& status);

}  // namespace mortise::tensorflow

#endif  // MORTISE_FRONTENDS_TENSORFLOW_DEVICE_BRIDGE_H_
