// Cases about handles and calls that are under way when the store fails.

#ifndef MORTISE_CONFORMANCE_SUITES_OUTAGE_HANDLES_H_
#define MORTISE_CONFORMANCE_SUITES_OUTAGE_HANDLES_H_

#include "suites/outage/scene.h"

namespace mortise::conformance {

// Each keeps several handles open across a drop, and opens others after it. A
// server numbers the handles of each connection afresh, so a number that the
// plugin has kept then names another file.
void ReadersOutliveDrop(Scene& scene);
void WritersOutliveDrop(Scene& scene);
void CursorsOutliveDrop(Scene& scene);

// Each releases a handle, and then the instance, while the store is silent.
void ReleaseReaderInStall(Scene& scene);
void ReleaseWriterInStall(Scene& scene);
void ReleaseCursorInStall(Scene& scene);

// Makes calls while those of other threads are stalled, and so hold whatever
// lock or connection they have taken.
void CallsQueueBehindStall(Scene& scene);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_SUITES_OUTAGE_HANDLES_H_
