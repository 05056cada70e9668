import { build } from './compile.js';
import { ensureDependencies } from './dependencies.js';
import { checkSystem, runScript } from './project.js';

runScript(async () => {
  checkSystem();
  ensureDependencies();
  await build({ checkTypes: true });
});
