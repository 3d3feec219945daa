#include "device/bridge.h"

#include <set>
#include <vector>

#include "process_host.h"

namespace mortise::tensorflow {
namespace {

// A tensor of TensorFlow's has one value, which any op may ask to read.
absl::Status CheckOneValue(const Place& place) {
  const std::string refusal =
      Cat("TensorFlow cannot use ", Quote(place.name()));
  if (place.replica_count() != 1) {
    return Error(MORTISE_INVALID_ARGUMENT, refusal, ", which has ",
                 place.replica_count(),
                 " replicas: a tensor of TensorFlow's has one value. Register "
                 "each component by itself");
  }
  if (place.components().empty()) return absl::OkStatus();
  const Context context;
  OpChain ops(context, place);
  char byte = 0;
  const auto probe = ops.Finish(ops.Constant({kUInt8, {}}, {&byte, 1}));
  return WithPrefix(
      probe.ok() ? probe->ReadBytes(context, {&byte, 1}) : probe.status(),
      Cat(refusal, ", whose tensors cannot be copied in and out"));
}

void CollectHardware(const Place& place, std::set<std::string>& names) {
  const std::vector<Place> components = place.components();
  if (components.empty()) names.emplace(place.name());
  for (const Place& component : components) CollectHardware(component, names);
}

}  // namespace

absl::StatusOr<Bridge*> Bridge::Open(std::string_view place_name) {
  static Mutex mutex;  // Guards `bridges`.
  static auto& bridges = *new std::vector<Bridge*>;
  MORTISE_ASSIGN_OR_RETURN(const Host* host, ProcessHost());
  MORTISE_ASSIGN_OR_RETURN(Place place, host->OpenPlace(Context(), place_name));
  const MutexLock lock(mutex);
  for (Bridge* bridge : bridges) {
    if (bridge->place() == place) return bridge;
  }
  MORTISE_RETURN_IF_ERROR(CheckOneValue(place));
  return bridges.emplace_back(
      new Bridge(*host, std::move(place), Cat(kDevicePrefix, bridges.size())));
}

absl::StatusOr<Tensor> Bridge::CopyIn(const TensorType& type,
                                      std::string_view bytes) {
  Add(&Bridge::copied_, "in", std::ssize(bytes));
  const Context context;
  OpChain ops(context, place_);
  return ops.Finish(ops.Constant(type, bytes));
}

absl::Status Bridge::CopyOut(const Tensor& tensor, std::span<char> bytes) {
  Add(&Bridge::copied_, "out", std::ssize(bytes));
  return ForPython(tensor.ReadBytes(Context(), bytes));
}

absl::Status ForPython(const absl::Status& status) {
  if (status.ok()) return status;
  return WithMessage(status, Printable(MessageOf(status)));
}

void Bridge::CountOnDevice(std::string_view op) {
  Add(&Bridge::on_device_, op, 1);
}

void Bridge::CountInTensorFlow(std::string_view op) {
  Add(&Bridge::in_tensorflow_, op, 1);
}

std::map<std::string, int64_t> Bridge::Counts() const {
  std::map<std::string, int64_t> counts;
  std::set<std::string> hardware;
  CollectHardware(place_, hardware);
  for (const auto& [counter, count] : host_.Counters()) {
    for (const std::string& device : hardware) {
      const std::string prefix = device + ".fallback.";
      if (!counter.starts_with(prefix)) continue;
      counts["in_fallback." + counter.substr(prefix.size())] += count;
    }
  }
  const auto include = [&](const char* prefix, const Tally& tally) {
    for (const auto& [key, count] : tally) counts[prefix + key] = count;
  };
  const MutexLock lock(mutex_);
  include("on_device.", on_device_);
  include("in_tensorflow.", in_tensorflow_);
  include("copied.", copied_);
  return counts;
}

void Bridge::Add(Tally Bridge::*which, std::string_view key, int64_t amount) {
  const MutexLock lock(mutex_);
  Tally& tally = this->*which;
  auto found = tally.find(key);
  if (found == tally.end()) found = tally.emplace(key, 0).first;
  found->second += amount;
}

}  // namespace mortise::tensorflow
