// Between TensorFlow's handles and what they stand for.

#ifndef MORTISE_FRONTENDS_TENSORFLOW_DEVICE_CONTENT_H_
#define MORTISE_FRONTENDS_TENSORFLOW_DEVICE_CONTENT_H_

#include "device/value.h"
#include "device/variable.h"

namespace mortise::tensorflow {

// At most one is set. With none, the tensor is one that stays TensorFlow's: a
// string, a dataset, a complex number.
struct Content {
  SharedValue value{};
  std::shared_ptr<Variable> variable{};
  // A uint64 vector of one or two elements, as the key and the counter of a
  // random op are. Mortise has no uint64, so its handle is TensorFlow's own.
  std::vector<uint64_t> words{};
};

// What a handle on any of our devices holds; null for another handle.
const Content* FindContent(eager::TensorHandle* handle);

// The content of a handle on any device, fit to be used on this one.
absl::StatusOr<Content> ContentOn(Bridge& bridge, eager::TensorHandle* handle);

// `content` is not empty.
absl::StatusOr<eager::Owned<eager::TensorHandle>> NewHandle(
    Bridge& bridge, eager::Session* session, Content content);

}  // namespace mortise::tensorflow

#endif  // MORTISE_FRONTENDS_TENSORFLOW_DEVICE_CONTENT_H_
