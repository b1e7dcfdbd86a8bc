import type { ComponentChildren } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";

import type { Status } from "./api.ts";
import { link, toggled, type Place } from "./place.ts";

export function StatusLabel({ status }: { status: Status }) {
  return <span class={`status ${status}`}>{status}</span>;
}

export function Tags({ tags }: { tags: string[] }) {
  return (
    <>
      {tags.map((tag) => (
        <span class="tag">{tag}</span>
      ))}
    </>
  );
}

export function Swatch({ colour }: { colour?: string }) {
  return <span class="swatch" style={{ background: colour }} />;
}

export function Problem({ text }: { text?: string }) {
  return text ? (
    <p class="problem" role="alert">
      {text}
    </p>
  ) : null;
}

export function Remarks({ lines }: { lines?: string[] }) {
  return lines?.length ? (
    <p class="remarks" role="status">
      {lines.join("\n")}
    </p>
  ) : null;
}

export function Empty({ title, children }: { title: string; children?: ComponentChildren }) {
  return (
    <div class="empty">
      <h2>{title}</h2>
      {children}
    </div>
  );
}

/** Links that set one field of the place. `tabs` maps its values to their titles. */
export function Tabs(props: { field: keyof Place; value: string; tabs: Record<string, string> }) {
  return (
    <nav class="tabs">
      {Object.entries(props.tabs).map(([value, title]) => (
        <a href={link({ [props.field]: value })} aria-current={value === props.value}>
          {title}
        </a>
      ))}
    </nav>
  );
}

export function Toggle(props: { label: string; on: boolean; onChange: (on: boolean) => void }) {
  return (
    <label class="control">
      <input type="checkbox" checked={props.on} onChange={() => props.onChange(!props.on)} />
      {props.label}
    </label>
  );
}

interface SelectProps {
  label: string;
  value: string;
  options: string[];
  onChange: (value: string) => void;
}

export function Select({ label, value, options, onChange }: SelectProps) {
  return (
    <label class="control">
      {label}
      <select aria-label={label} onChange={(event) => onChange(event.currentTarget.value)}>
        {(options.includes(value) ? options : [value, ...options]).map((option) => (
          <option key={option} value={option} selected={option === value}>
            {option}
          </option>
        ))}
      </select>
    </label>
  );
}

interface PickerProps {
  label: string;
  groups: Record<string, string[]>;
  chosen: string[];
  /** An empty list stands for the default. */
  onChange: (chosen: string[]) => void;
}

/** A button that opens a box. The focus goes back to it when the box closes. */
export function Menu({ label, children }: { label: string; children: ComponentChildren }) {
  const [open, setOpen] = useState(false);
  const box = useRef<HTMLDivElement>(null);
  const button = useRef<HTMLButtonElement>(null);
  useEffect(() => {
    const closeIfOutside = ({ target }: Event) => {
      if (!box.current?.contains(target as Node)) setOpen(false);
    };
    const events = ["pointerdown", "focusin"];
    for (const name of events) addEventListener(name, closeIfOutside);
    return () => events.forEach((name) => removeEventListener(name, closeIfOutside));
  }, []);
  const show = (shown: boolean) => {
    button.current?.focus();
    setOpen(shown);
  };
  return (
    <div
      class="picker"
      ref={box}
      onKeyDown={(event) => {
        if (event.key !== "Escape" || !open) return;
        event.preventDefault();
        show(false);
      }}
    >
      <button ref={button} aria-expanded={open} onClick={() => show(!open)}>
        {label}
      </button>
      {open && <Floating anchor={button.current}>{children}</Floating>}
    </div>
  );
}

/** Stands beside its anchor and within the window, whatever scrolls or clips around it. */
function Floating(props: { anchor: Element | null; children: ComponentChildren }) {
  const { left, top, bottom } = props.anchor?.getBoundingClientRect() ?? new DOMRect();
  const width = Math.min(340, innerWidth - 16);
  const isBelow = top < innerHeight / 2;
  const style = {
    width: `${width}px`,
    left: `${Math.max(8, Math.min(left, innerWidth - width - 8))}px`,
    [isBelow ? "top" : "bottom"]: `${isBelow ? bottom + 4 : innerHeight - top + 4}px`,
  };
  return (
    <div class="choices" style={style}>
      {props.children}
    </div>
  );
}

/** A menu with a searchable list of check boxes. */
export function Picker(props: PickerProps) {
  return (
    <Menu label={props.label}>
      <Choices {...props} />
    </Menu>
  );
}

function Choices({ groups, chosen, onChange }: PickerProps) {
  const mostInGroup = 200;
  const [search, setSearch] = useState("");
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => input.current?.focus(), []);
  return (
    <>
      <header>
        <input
          ref={input}
          type="search"
          placeholder="Search"
          onInput={(event) => setSearch(event.currentTarget.value.toLowerCase())}
        />
        <button onClick={() => onChange([])}>Reset</button>
      </header>
      {Object.entries(groups).map(([title, names]) => {
        const found = names.filter((name) => name.toLowerCase().includes(search));
        return (
          <section hidden={found.length === 0}>
            <h3>{title}</h3>
            {found.slice(0, mostInGroup).map((name) => (
              <Toggle
                key={name}
                label={name}
                on={chosen.includes(name)}
                onChange={() => onChange(toggled(chosen, name))}
              />
            ))}
            {found.length > mostInGroup && <p class="faint">Search to find the others.</p>}
          </section>
        );
      })}
    </>
  );
}
