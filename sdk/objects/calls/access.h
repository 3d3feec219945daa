#ifndef MORTISE_SDK_OBJECTS_CALLS_ACCESS_H_
#define MORTISE_SDK_OBJECTS_CALLS_ACCESS_H_

#include <memory>

#include "mortise/objects/bucket.h"
#include "mortise/objects/http_client.h"

namespace mortise::objects::internal {

// The kit's way to what its public classes hide from vendors.
struct Access {
  static Call CallOf(std::unique_ptr<Attempts> attempts);
  // Null for a call that was born ended.
  static Attempts* AttemptsOf(Call& call) { return call.attempts_.get(); }
  static Source& SourceOf(const Bucket& bucket) { return *bucket.source_; }
  static Transport& TransportOf(Client& client) { return *client.transport_; }
};

}  // namespace mortise::objects::internal

#endif  // MORTISE_SDK_OBJECTS_CALLS_ACCESS_H_
