// Tags as S3 and Azure give them: a header counts them, and a request of its
// own fetches them as XML.

#ifndef MORTISE_PLUGINS_CLOUD_OBJECTS_TAGS_H_
#define MORTISE_PLUGINS_CLOUD_OBJECTS_TAGS_H_

#include "objects/bucket.h"

namespace mortise::cloud {

struct TagNames {
  std::string_view count_header;  // In the reply that describes an object.
  std::string_view tags_header;   // In a request that writes one.
  const char* root_element;       // Of the XML that `request` fetches.
};

// Implements Bucket::FetchTags. It sends `request` only if the object has tags.
absl::Status ReplaceCountWithTags(const Context& context, FullBucket& bucket,
                                  objects::Request request,
                                  const TagNames& names,
                                  objects::StoredAttributes& attributes);

}  // namespace mortise::cloud

#endif  // MORTISE_PLUGINS_CLOUD_OBJECTS_TAGS_H_
