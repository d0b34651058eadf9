// Huge pages are quicker than small ones to read, and usually to touch first as well. But a virtual
// machine that returns its free memory to the host returns whole huge pages, and then takes several
// times longer to supply one than to supply as much in small pages.
#pragma once

#include <cstddef>
#include <memory>

namespace tenon {

/// `allocate_pages` for a block that is filled at once. It has small pages while huge ones are
/// slow.
std::shared_ptr<void> allocate_quickest_pages(std::size_t bytes);

/// Moves the first `used` bytes of such a block into huge pages, if the system can, and asks for
/// huge pages for the rest. Other threads may use the block meanwhile.
void merge_into_huge_pages(void* block, std::size_t used, std::size_t bytes);

/// Whether any block has been given small pages for that reason.
bool were_huge_pages_slow();

}  // namespace tenon
