// Light or dark: the system's choice until the user makes their own.

const KEY = "jvmpulse.theme";
const systemDark = matchMedia("(prefers-color-scheme: dark)");

function savedTheme(): string | null {
  try {
    return localStorage.getItem(KEY);
  } catch {
    return null; // The browser blocks storage.
  }
}

export function isDark(): boolean {
  return document.documentElement.dataset.theme === "dark";
}

/** The current value of a colour in styles/theme.css, for drawing on a canvas. */
export function themeColor(name: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

export function startTheme(onChange: () => void): void {
  const apply = (): void => {
    document.documentElement.dataset.theme =
      savedTheme() ?? (systemDark.matches ? "dark" : "light");
  };
  apply();
  systemDark.addEventListener("change", () => {
    apply();
    onChange();
  });
}

export function toggleTheme(): void {
  const theme = isDark() ? "light" : "dark";
  document.documentElement.dataset.theme = theme;
  try {
    localStorage.setItem(KEY, theme);
  } catch {
    // Without storage the choice lasts until the page closes.
  }
}
