// Light or dark: the system's, until the reader chooses the other.
import { withStorage } from './storage.js';
import { button } from './widgets.js';

const THEME_KEY = 'jobgauge-theme';
const systemIsDark = matchMedia('(prefers-color-scheme: dark)');
const systemTheme = () => (systemIsDark.matches ? 'dark' : 'light');

/** Applies the theme, and returns the button that changes it. */
export function themeButton() {
  const root = document.documentElement;
  const toggle = button(
    '',
    () => {
      const other = root.dataset.theme === 'dark' ? 'light' : 'dark';
      withStorage((storage) =>
        other === systemTheme() ? storage.removeItem(THEME_KEY) : storage.setItem(THEME_KEY, other),
      );
      apply(other);
    },
    { id: 'theme', 'aria-label': 'Dark theme', title: 'Light or dark' },
  );

  /** @param {string} theme */
  function apply(theme) {
    root.dataset.theme = theme;
    toggle.setAttribute('aria-pressed', String(theme === 'dark'));
    document.querySelectorAll('.plot').forEach((plot) => plot.dispatchEvent(new Event('theme')));
  }
  const follow = () => apply(withStorage((storage) => storage.getItem(THEME_KEY)) ?? systemTheme());
  systemIsDark.addEventListener('change', follow);
  // Paper is white.
  addEventListener('beforeprint', () => apply('light'));
  addEventListener('afterprint', follow);
  follow();
  return toggle;
}
