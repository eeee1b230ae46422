// eRPC's name for its limits.
#pragma once

#include "common.h"
