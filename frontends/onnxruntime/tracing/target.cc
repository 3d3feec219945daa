#include "tracing/target.h"

#include "tracing/failure.h"

namespace mortise::onnx {
namespace {

Place FirstReplicaOf(const Place& place) {
  const std::vector<Place> components = place.components();
  return components.empty() ? place : FirstReplicaOf(components.front());
}

}  // namespace

Target::Target(Host host, std::string_view device, size_t most_traces)
    : host_(std::move(host)),
      place_(Must(host_.OpenPlace({}, device))),
      hardware_(FirstReplicaOf(place_)),
      most_traces_(most_traces) {}

void Target::RequireOwnProcess() const {
  if (!stamp_.inherited()) return;
  Must(Error(MORTISE_FAILED_PRECONDITION,
             "the session was made before fork(); make another in the child"));
}

Tensor Target::Admit(const Value& value) const {
  const Tensor tensor = value.known()
                            ? Must(value.known()->CreateOn({}, hardware_))
                            : value.tensor();
  if (place_ == hardware_ || tensor.place() == place_) return tensor;
  return Must(place_.Run({}, {"Replicate"}, {tensor}));
}

void Target::Read(const Tensor& tensor, std::span<char> bytes) {
  const Place place = tensor.place();
  const size_t parts = place.components().size();
  if (parts == 0) return Must(tensor.ReadBytes({}, bytes));
  Read(Must(place.Execute({}, {"Unpack"}, {&tensor, 1}, parts)).front(), bytes);
}

Array Target::Read(const Tensor& tensor) {
  Array array = Array::Of(tensor.type());
  Read(tensor, array.bytes);
  return array;
}

}  // namespace mortise::onnx
