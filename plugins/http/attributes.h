#ifndef MORTISE_PLUGINS_HTTP_ATTRIBUTES_H_
#define MORTISE_PLUGINS_HTTP_ATTRIBUTES_H_

#include "http/message.h"
#include "mortise/sdk/attributes.h"

namespace mortise::http {

// What the headers of a successful reply say about the whole file: its
// properties, its time and its checksums. What does not parse is left out.
FileAttributes AttributesOf(const objects::Reply& reply);

}  // namespace mortise::http

#endif  // MORTISE_PLUGINS_HTTP_ATTRIBUTES_H_
