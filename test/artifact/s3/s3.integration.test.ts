// One file, because a new SeaweedFS keeps its first large write waiting for 15 s.
import './pipeline.js';
import './store.js';
import './convert.js';
import './bases.js';
