#include "graph/constants.h"

#include <algorithm>

#include "runtime/hardware.h"

namespace mortise::host {
namespace {

constexpr uint64_t kDigestedAtOnce = 4 << 20;

// Gives the tensor a number that no other has had. Its address would not do,
// since that may be used again.
uint64_t SerialOf(mortise_tensor& tensor) {
  static std::atomic<uint64_t> last = 0;
  uint64_t none = 0;
  tensor.serial.compare_exchange_strong(none, ++last);
  return tensor.serial;
}

}  // namespace

SharedConstant Constants::Find(const Digest& name) {
  const MutexLock lock(mutex_);
  const auto found = table_.find(name);
  return found == table_.end() ? nullptr : found->second.lock();
}

absl::StatusOr<SharedConstant> Constants::OfLiteral(const Context& context,
                                                    const Array& literal) {
  const Digest name = Digester()
                          .Add("literal")
                          .Add(literal.type)
                          .Add(Digest::Of(literal.bytes))
                          .Finish();
  if (SharedConstant found = Find(name)) return found;
  MORTISE_ASSIGN_OR_RETURN(Tensor tensor,
                           place_.Create(context, literal.type, literal.bytes));
  Constant constant{name, std::move(tensor)};
  if (literal.count() == 1) constant.number = literal.Get(0);
  return Insert(std::move(constant));
}

absl::StatusOr<SharedConstant> Constants::OfCapture(const Context& context,
                                                    const Tensor& tensor) {
  const Digest name = Digester()
                          .Add("capture")
                          .Add(tensor.get()->type)
                          .Add(SerialOf(*OwnerOf(tensor.get())))
                          .Finish();
  if (SharedConstant found = Find(name)) return found;
  MORTISE_ASSIGN_OR_RETURN(Tensor own, tensor.CopyTo(context, place_.self()));
  return Add(context, name, std::move(own));
}

absl::StatusOr<SharedConstant> Constants::Add(const Context& context,
                                              const Digest& name,
                                              Tensor tensor) {
  Constant constant{name, std::move(tensor)};
  if (ElementCount(constant.tensor.get()->type.shape) == 1) {
    MORTISE_ASSIGN_OR_RETURN(const Array one,
                             Array::Read(context, constant.tensor));
    constant.number = one.Get(0);
  } else {
    MORTISE_RETURN_IF_ERROR(place_.WaitFor(context, constant.tensor.get()));
  }
  return Insert(std::move(constant));
}

void Constants::Forget() {
  const MutexLock lock(mutex_);
  table_.clear();
}

SharedConstant Constants::Insert(Constant constant) {
  // If another thread has been first, this one is released after the lock.
  const auto made = std::make_shared<const Constant>(std::move(constant));
  const MutexLock lock(mutex_);
  if (table_.size() >= sweep_at_) {
    std::erase_if(table_, [](const auto& row) { return row.second.expired(); });
    sweep_at_ = 2 * table_.size() + 64;
  }
  std::weak_ptr<const Constant>& row = table_[made->name];
  if (SharedConstant first = row.lock()) return first;
  row = made;
  return made;
}

absl::StatusOr<Digest> Constants::ContentOf(const Context& context,
                                            const Constant& constant) {
  {
    const MutexLock lock(mutex_);
    if (constant.content) return *constant.content;
  }
  const uint64_t size = *ByteSize(constant.tensor.get()->type);
  Digester pieces;
  std::string piece;
  for (uint64_t offset = 0; offset < size; offset += piece.size()) {
    piece.resize(std::min(size - offset, kDigestedAtOnce));
    MORTISE_RETURN_IF_ERROR(
        place_.Use(context, [&](Device& device, const Context& own) {
          return device.Read(
              own, {OperandOf(constant.tensor.get()).memory, offset}, piece);
        }));
    pieces.Add(Digest::Of(piece));
  }
  const MutexLock lock(mutex_);
  return constant.content.emplace(pieces.Finish());
}

}  // namespace mortise::host
