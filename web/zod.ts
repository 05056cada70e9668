import { z } from 'zod';

// Before any schema is made: zod would compile them with `new Function`, which the page's policy forbids.
z.config({ jitless: true });
