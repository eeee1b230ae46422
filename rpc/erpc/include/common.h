// eRPC's name for its macros and basic constants.
#pragma once

#include "erpc/basics.h"
#include "erpc/constants.h"
