#include "tracing/target.h"

#include "mortise/model.h"
#include "tracing/failure.h"

namespace mortise::onnx {
namespace {

Place FirstReplicaOf(const Place& place) {
  const std::vector<Place> components = place.components();
  return components.empty() ? place : FirstReplicaOf(components.front());
}

Tensor BorrowOn(const Place& place, const TensorType& type,
                std::string_view bytes, std::shared_ptr<const void> token,
                uint64_t* shared) {
  using Token = decltype(token);
  const mortise_tensor_type lowered = ToC(type);
  mortise_tensor* tensor = nullptr;
  Must(Invoke({}, [&](mortise_call* call) {
    return mortise_tensor_borrow(
        call, place.get(), &lowered, bytes.data(), bytes.size(),
        new Token(std::move(token)),
        [](void* held) { delete static_cast<Token*>(held); }, &tensor, shared);
  }));
  return {mortise_host_runtime(), tensor};
}

bool CanBorrow(const Place& hardware) {
  alignas(64) static constexpr char kBytes[64] = {};
  uint64_t shared = 0;
  BorrowOn(hardware, {kUInt8, {sizeof kBytes}}, {kBytes, sizeof kBytes}, {},
           &shared);
  return shared != 0;
}

}  // namespace

Target::Target(Host host, std::string_view device, size_t most_traces)
    : host_(std::move(host)),
      place_(Must(host_.OpenPlace({}, device))),
      hardware_(FirstReplicaOf(place_)),
      can_borrow_(CanBorrow(hardware_)),
      most_traces_(most_traces) {}

Tensor Target::Borrow(const TensorType& type, std::string_view bytes,
                      const std::shared_ptr<const void>& token) const {
  return BorrowOn(hardware_, type, bytes, token, nullptr);
}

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
