// Programs include this for ReqHandle. eRPC's SSlot, which lies behind that, has no counterpart.
#pragma once

#include "common.h"
#include "erpc/req_handle.h"
#include "erpc/types.h"
