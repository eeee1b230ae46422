// Guesses whether a file starts with a header row, so that `load` can ask rather than store it.
#pragma once

#include <span>

#include "flit/apps/masstree/wire.h"

namespace flit::masstree::cli {

// Whether both are usual names for a column, such as "ID" and "Price".
bool NamesBothColumns(const Pair& pair);

// Whether a file's first pair may be a title or the names of its columns. `as_scanned` says that
// the file is laid out and ordered as `scan` writes it, and so is more likely to have none.
bool LooksLikeHeader(std::span<const Pair> pairs, bool as_scanned);

// Whether a scan that starts with these pairs could, whatever follows, be taken for such a file.
bool MayLookLikeHeader(std::span<const Pair> first_page);

}  // namespace flit::masstree::cli
