// The layer that reads ahead for a slow store. Its parts:
//
//   pace.h             whether the store is slow, and how much it can take
//   read_runs.h        which bytes to fetch, within the budget of memory
//   fetch_pool.h       the threads that fetch them
//   split_read.h       one large read as several fetches
//   fetching_reader.h  the reader that serves a program from all that

#ifndef MORTISE_HOST_LAYERS_READ_AHEAD_H_
#define MORTISE_HOST_LAYERS_READ_AHEAD_H_

#include <cstdint>
#include <memory>

#include "base/per_process.h"
#include "layers/environment.h"
#include "layers/fetch_pool.h"
#include "layers/read_runs.h"
#include "mortise/sdk/filesystem.h"

namespace mortise::host {

// What all the stores of a host share. A forked child starts afresh, and never
// waits for its parent's fetches.
struct Fetchers {
  ReadMemory memory;  // The pool's mutex guards it.
  FetchPool pool;
};

// Gives `inner` itself if the budget is 0, or if the store is local or reads
// ahead by itself. `fetchers` must outlive the result and all that it opens.
std::shared_ptr<FileSystem> AddReadAhead(
    std::shared_ptr<FileSystem> inner, uint64_t budget_bytes,
    PerProcess<Fetchers>& fetchers, std::shared_ptr<Environment> environment);

}  // namespace mortise::host

#endif  // MORTISE_HOST_LAYERS_READ_AHEAD_H_
